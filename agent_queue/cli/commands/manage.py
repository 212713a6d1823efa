"""The commands that add tasks and steer them."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli.commands.options import AsJson, ProjectName, TaskId, examples
from agent_queue.cli.session import Session, task_lines
from agent_queue.core.errors import usage
from agent_queue.core.model.task import Wording
from agent_queue.core.parse import parse_priority, split_list
from agent_queue.core.tasks import editing, lifecycle, steering
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.tasks import authoring

app = Typer()

Tags = Annotated[str | None, Option(metavar="A,B")]
DependsOn = Annotated[str | None, Option(metavar="1,2", help="Tasks that must complete first.")]
Priority = Annotated[str | None, Option(metavar="P", help="low, normal, high or 1 to 10.")]
Files = Annotated[
    str | None, Option(metavar="A,B", help="Files, folders or globs that it will change.")
]
MayChange = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="Guarded files that it may change unasked. May be repeated."),
]
Parent = Annotated[int | None, Option(metavar="ID", help="The goal that it is part of.")]
Role = Annotated[str | None, Option(help="The agent profile that should do it.")]
Meta = Annotated[list[str] | None, Option(metavar="K=V", help="Your own data. May be repeated.")]


def _wording(
    tags: str | None,
    depends_on: str | None,
    priority: str | None,
    files: str | None,
    may_change: list[str] | None,
    role: str | None,
    meta: list[str] | None,
) -> Wording:
    """Return the fields of a task for the options that were given. The others are left out."""
    fields = Wording()
    if tags is not None:
        fields["tags"] = split_list(tags)
    if depends_on is not None:
        if not all(each.isdecimal() for each in split_list(depends_on)):
            raise usage("--depends-on takes task ids, such as 1,2.", "agent-queue list")
        fields["depends_on"] = tuple(map(int, split_list(depends_on)))
    if priority is not None:
        fields["priority_level"] = parse_priority(priority)
    if files is not None:
        fields["files"] = split_list(files)
    if may_change is not None:
        fields["may_change"] = split_list(",".join(may_change))
    if role is not None:
        fields["role"] = role
    if meta is not None:
        if not all("=" in each for each in meta):
            raise usage("--meta takes key=value.")
        pairs = (each.partition("=")[::2] for each in meta)
        fields["meta"] = dict[str, object](pairs)
    return fields


@app.command(
    epilog=examples(
        'agent-queue add "Add rate limiting" "100 requests a minute" --tags api --depends-on 1'
    )
)
def add(
    context: Context,
    title: str,
    description: Annotated[str, Argument(metavar="[DESC]")] = "",
    tags: Tags = None,
    depends_on: DependsOn = None,
    priority: Priority = None,
    files: Files = None,
    may_change: MayChange = None,
    parent: Parent = None,
    role: Role = None,
    meta: Meta = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Add one task."""
    session = Session.of(context, project_name, as_json)
    fields = _wording(tags, depends_on, priority, files, may_change, role, meta)
    fields |= Wording(title=title, description=description)
    session.answer_task(authoring.add(session.project(create=True), parent, fields))


@app.command(epilog=examples('agent-queue edit 3 --title "Add a login page" --depends-on ""'))
def edit(
    context: Context,
    task_id: TaskId,
    title: str | None = None,
    description: str | None = None,
    tags: Tags = None,
    depends_on: DependsOn = None,
    priority: Priority = None,
    files: Files = None,
    may_change: MayChange = None,
    parent: Parent = None,
    role: Role = None,
    meta: Meta = None,
    branch: Annotated[
        str | None, Option(help="The branch that holds its work. Merging it completes the task.")
    ] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Change a task. An empty value clears a list."""
    session = Session.of(context, project_name, as_json)
    fields = _wording(tags, depends_on, priority, files, may_change, role, meta)
    if title is not None:
        fields["title"] = title
    if description is not None:
        fields["description"] = description
    if not fields and parent is None and branch is None:
        raise usage("Say what to change.", "agent-queue edit --help")

    project = session.project()
    warning = steering.rewording_warning(project.store.read().get(task_id), fields)
    session.answer_task(authoring.edit(project, task_id, parent, branch, fields))
    if warning:
        session.notify(warning)


@app.command(epilog=examples("agent-queue cancel 3"))
def cancel(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Drop a task, or a goal and its children. Its work is kept."""
    session = Session.of(context, project_name, as_json)
    session.answer_task(transaction.decide(session.project(), lifecycle.cancel, task_id))


@app.command(
    short_help="Queue a failed or cancelled task again.",
    epilog=examples("agent-queue retry 3 4", "agent-queue retry --all"),
)
def retry(
    context: Context,
    task_ids: Annotated[list[int] | None, Argument(metavar="[ID...]")] = None,
    everything: Annotated[bool, Option("--all", help="Every failed task.")] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Queue failed or cancelled tasks again, with their work and fresh attempts.

    For a completed task use `reopen`, and for a held one `unhold`.
    """
    from agent_queue.service.tasks import set_status

    session = Session.of(context, project_name, as_json)
    revived = set_status.retry(session.project(), task_ids or [], everything)
    views = [task_view(task) for task in revived]
    session.answer(views, lambda _: task_lines(views) or "No task has failed.")


@app.command(epilog=examples("agent-queue assign 3 a1"))
def assign(
    context: Context,
    task_id: TaskId,
    agent: str,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Reserve a task for one agent."""
    session = Session.of(context, project_name, as_json)
    session.answer_task(transaction.decide(session.project(), editing.assign, task_id, agent))


@app.command(epilog=examples("agent-queue unassign 3"))
def unassign(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Let any agent take a task."""
    session = Session.of(context, project_name, as_json)
    session.answer_task(transaction.decide(session.project(), editing.assign, task_id, None))


@app.command(epilog=examples("agent-queue priority 3 high"))
def priority(
    context: Context,
    task_id: TaskId,
    level: Annotated[str, Argument(help="low, normal, high, 1 to 10")],
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Set a task's priority."""
    session = Session.of(context, project_name, as_json)
    session.answer_task(
        transaction.decide(session.project(), editing.set_priority, task_id, parse_priority(level))
    )


@app.command(epilog=examples("agent-queue hold 3"))
def hold(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Keep a task, or a goal's children, from being claimed."""
    session = Session.of(context, project_name, as_json)
    session.answer_task(transaction.decide(session.project(), lifecycle.hold, task_id))


@app.command(short_help="Queue a held task again.", epilog=examples("agent-queue unhold 3"))
def unhold(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Let a held task be claimed again.

    For a failed or cancelled task use `retry`, and for a completed one `reopen`.
    """
    session = Session.of(context, project_name, as_json)
    session.answer_task(transaction.decide(session.project(), lifecycle.unhold, task_id))


@app.command(epilog=examples("agent-queue reorder 7 --before 2"))
def reorder(
    context: Context,
    task_id: TaskId,
    before: Annotated[int | None, Option(metavar="ID")] = None,
    after: Annotated[int | None, Option(metavar="ID")] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Move a task in the queue."""
    session = Session.of(context, project_name, as_json)
    session.answer_task(
        transaction.decide(session.project(), editing.reorder, task_id, before, after)
    )
