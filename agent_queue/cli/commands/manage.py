from typing import Annotated, Any

from typer import Argument, Option

from agent_queue.cli.commands.options import TaskId
from agent_queue.cli.session import Session, task_line
from agent_queue.core.errors import usage
from agent_queue.core.parse import parse_priority, split_list
from agent_queue.core.tasks import editing, lifecycle
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.tasks import set_status

Tags = Annotated[str | None, Option(metavar="A,B")]
DependsOn = Annotated[str | None, Option(metavar="1,2", help="Tasks that must complete first.")]
Priority = Annotated[str | None, Option(metavar="P", help="low, normal, high or 1 to 10.")]
Files = Annotated[str | None, Option(metavar="A,B", help="Files, folders or globs that it will change.")]
Parent = Annotated[int | None, Option(metavar="ID", help="The goal that it is part of.")]
Role = Annotated[str | None, Option(help="The agent profile that should do it.")]
Meta = Annotated[list[str] | None, Option(metavar="K=V", help="Your own data. May be repeated.")]


def _fields(given: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in given.items() if value is not None and name not in ("session", "task_id")}
    for name in fields.keys() & {"tags", "files", "depends_on"}:
        fields[name] = split_list(fields[name])
    if not all(each.isdecimal() for each in fields.get("depends_on", ())):
        raise usage("--depends-on takes task ids, such as 1,2.", "agent-queue list")
    if not all("=" in each for each in fields.get("meta", ())):
        raise usage("--meta takes key=value.")
    if "depends_on" in fields:
        fields["depends_on"] = tuple(map(int, fields["depends_on"]))
    if "priority" in fields:
        fields["priority_level"] = parse_priority(fields.pop("priority"))
    if "meta" in fields:
        fields["meta"] = dict(each.split("=", 1) for each in fields["meta"])
    return fields


def add(
    session: Session,
    title: str,
    description: Annotated[str, Argument(metavar="[DESC]")] = "",
    tags: Tags = None,
    depends_on: DependsOn = None,
    priority: Priority = None,
    files: Files = None,
    parent: Parent = None,
    role: Role = None,
    meta: Meta = None,
) -> None:
    """Add one task.

    $ agent-queue add "Add rate limiting" "100 requests a minute" --tags api --depends-on 1
    """
    fields = _fields(locals())
    session.answer_task(transaction.decide(session.project(create=True), editing.add, **fields))


def edit(
    session: Session,
    task_id: TaskId,
    title: str | None = None,
    description: str | None = None,
    tags: Tags = None,
    depends_on: DependsOn = None,
    priority: Priority = None,
    files: Files = None,
    parent: Parent = None,
    role: Role = None,
    meta: Meta = None,
    branch: Annotated[str | None, Option(help="The branch that holds its work. Merging it completes the task.")] = None,
) -> None:
    """Change a task. An empty value clears a list.

    $ agent-queue edit 3 --title "Add a login page" --depends-on ""
    """
    if not (fields := _fields(locals())):
        raise usage("Say what to change.", "agent-queue edit --help")
    session.answer_task(transaction.decide(session.project(), editing.edit, task_id, **fields))


def cancel(session: Session, task_id: TaskId) -> None:
    """Drop a task, or a goal and its children. Its work is kept.

    $ agent-queue cancel 3
    """
    session.answer_task(transaction.decide(session.project(), lifecycle.cancel, task_id))


def retry(
    session: Session,
    task_ids: Annotated[list[int] | None, Argument(metavar="[ID...]")] = None,
    everything: Annotated[bool, Option("--all", help="Every failed task.")] = False,
) -> None:
    """Queue failed or cancelled tasks again, with their work and fresh attempts.

    $ agent-queue retry 3 4
    $ agent-queue retry --all
    """
    revived = [task_view(task) for task in set_status.retry(session.project(), task_ids or [], everything)]
    session.answer(revived, lambda views: "\n".join(map(task_line, views)) or "No task has failed.")


def assign(session: Session, task_id: TaskId, agent: str) -> None:
    """Reserve a task for one agent.

    $ agent-queue assign 3 a1
    """
    session.answer_task(transaction.decide(session.project(), editing.assign, task_id, agent))


def unassign(session: Session, task_id: TaskId) -> None:
    """Let any agent take a task.

    $ agent-queue unassign 3
    """
    session.answer_task(transaction.decide(session.project(), editing.assign, task_id, None))


def priority(
    session: Session, task_id: TaskId, level: Annotated[str, Argument(help="low, normal, high, 1 to 10")]
) -> None:
    """Set a task's priority.

    $ agent-queue priority 3 high
    """
    session.answer_task(transaction.decide(session.project(), editing.set_priority, task_id, parse_priority(level)))


def hold(session: Session, task_id: TaskId) -> None:
    """Keep a task, or a goal's children, from being claimed.

    $ agent-queue hold 3
    """
    session.answer_task(transaction.decide(session.project(), lifecycle.hold, task_id))


def unhold(session: Session, task_id: TaskId) -> None:
    """Let a held task be claimed again.

    $ agent-queue unhold 3
    """
    session.answer_task(transaction.decide(session.project(), lifecycle.unhold, task_id))


def reorder(
    session: Session,
    task_id: TaskId,
    before: Annotated[int | None, Option(metavar="ID")] = None,
    after: Annotated[int | None, Option(metavar="ID")] = None,
) -> None:
    """Move a task in the queue.

    $ agent-queue reorder 7 --before 2
    """
    session.answer_task(transaction.decide(session.project(), editing.reorder, task_id, before, after))
