"""The commands that show the queue and change nothing."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli import tables
from agent_queue.cli.commands.options import AsJson, ProjectName, TaskId, examples
from agent_queue.cli.session import Session
from agent_queue.core.views.plan import mermaid_diagram
from agent_queue.service.tasks import queries

app = Typer()

_CLEAR_SCREEN = "\x1b[H\x1b[2J"


@app.command(
    short_help="Show the counts and who is doing what.",
    epilog=examples("agent-queue status --watch"),
)
def status(
    context: Context,
    watch: Annotated[bool, Option("--watch", help="Keep it up to date.")] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Show the counts, who is doing what, and why nothing is moving if nothing is."""
    session = Session.of(context, project_name, as_json)
    project = session.project()
    while True:
        revision = project.store.read().ledger.revision
        if watch and not session.as_json:
            print(_CLEAR_SCREEN, end="")
        session.answer(queries.status(project), tables.status_table)
        if not watch:
            return
        project.store.wait(revision, 60 if session.as_json else 2)


@app.command("list", epilog=examples("agent-queue list --status failed"))
def list_(
    context: Context,
    status: Annotated[str | None, Option(help="A status, or ready or blocked.")] = None,
    tag: str | None = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """List tasks in queue order."""
    session = Session.of(context, project_name, as_json)
    session.is_report = True
    session.answer(queries.listed(session.project(), status, tag), tables.task_table)


@app.command(epilog=examples("agent-queue show 3"))
def show(
    context: Context, task_id: TaskId, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Show one task in full."""
    session = Session.of(context, project_name, as_json)
    session.is_report = True
    session.answer(queries.shown(session.project(), task_id))


@app.command(
    short_help="Show what is ready and what blocks what.",
    epilog=examples("agent-queue plan --mermaid"),
)
def plan(
    context: Context,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw the graph.")] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Show what is ready, what blocks what, the critical path and the tag clusters."""
    session = Session.of(context, project_name, as_json)
    session.is_report = True
    if mermaid:
        session.answer(mermaid_diagram(session.project().store.read()), str)
    else:
        session.answer(queries.plan(session.project()), tables.plan_text)


@app.command(epilog=examples("agent-queue log 3"))
def log(
    context: Context,
    task_id: Annotated[int | None, Argument(metavar="[ID]")] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Show what happened, to every task or to one."""
    session = Session.of(context, project_name, as_json)
    session.is_report = True
    session.answer(queries.history(session.project(), task_id), tables.event_table)


@app.command(epilog=examples("agent-queue logs 3 --follow"))
def logs(
    context: Context,
    task_id: TaskId,
    follow: Annotated[bool, Option("--follow", "-f", help="Until it ends.")] = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Show what a task's agents and checks printed. For its events, see `log`."""
    from agent_queue.service.processes import logs

    session = Session.of(context, project_name, as_json)
    session.is_report = True
    project = session.project()
    if session.as_json:
        session.answer({"id": task_id, "log": "".join(logs.stream(project, task_id, follow))})
        return
    for text in logs.stream(project, task_id, follow):
        print(text, end="", flush=True)
