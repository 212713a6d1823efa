from typing import Annotated

from typer import Argument, Option

from agent_queue.cli import tables
from agent_queue.cli.commands.options import TaskId
from agent_queue.cli.session import Session
from agent_queue.core.views.plan import mermaid_diagram
from agent_queue.service.tasks import queries


def status(session: Session, watch: Annotated[bool, Option("--watch", help="Keep it up to date.")] = False) -> None:
    """Show the counts, who is doing what, and why nothing is moving if nothing is.

    $ agent-queue status --watch
    """
    project = session.project()
    while True:
        revision = project.store.read().ledger.revision
        if watch and not session.as_json:
            print("\x1b[H\x1b[2J", end="")
        session.answer(queries.status(project), tables.status_table)
        if not watch:
            return
        project.store.wait(revision, 60 if session.as_json else 2)


def list_(
    session: Session,
    status: Annotated[str | None, Option(help="A status, or ready or blocked.")] = None,
    tag: str | None = None,
) -> None:
    """List tasks in queue order.

    $ agent-queue list --status failed
    """
    session.is_report = True
    session.answer(queries.listed(session.project(), status, tag), tables.task_table)


def show(session: Session, task_id: TaskId) -> None:
    """Show one task in full.

    $ agent-queue show 3
    """
    session.is_report = True
    session.answer(queries.shown(session.project(), task_id))


def plan(session: Session, mermaid: Annotated[bool, Option("--mermaid", help="Draw the graph.")] = False) -> None:
    """Show what is ready, what blocks what, the critical path and the tag clusters.

    $ agent-queue plan --mermaid
    """
    session.is_report = True
    if mermaid:
        session.answer(mermaid_diagram(session.project().store.read()), str)
    else:
        session.answer(queries.plan(session.project()), tables.plan_text)


def log(session: Session, task_id: Annotated[int | None, Argument(metavar="[ID]")] = None) -> None:
    """Show what happened, to every task or to one.

    $ agent-queue log 3
    """
    session.is_report = True
    session.answer(queries.history(session.project(), task_id), tables.event_table)


def logs(
    session: Session, task_id: TaskId, follow: Annotated[bool, Option("--follow", "-f", help="Until it ends.")] = False
) -> None:
    """Show what a task's agents and checks printed.

    $ agent-queue logs 3 --follow
    """
    from agent_queue.service import logs

    session.is_report = True
    project = session.project()
    if session.as_json:
        session.answer({"id": task_id, "log": "".join(logs.stream(project, task_id, follow))})
        return
    for text in logs.stream(project, task_id, follow):
        print(text, end="", flush=True)
