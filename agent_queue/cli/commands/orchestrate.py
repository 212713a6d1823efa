"""The one command of `agent-orchestrate`."""

from typing import Annotated

from typer import Context, Option, Typer

from agent_queue.cli.commands.options import AsJson, DryRun, ProjectName, examples
from agent_queue.cli.session import Session
from agent_queue.core.errors import QueueError
from agent_queue.core.parse import parse_duration
from agent_queue.core.views import Json
from agent_queue.service.tasks.orchestrator_loop import Orchestrator

app = Typer()


@app.command(
    epilog=examples("agent-orchestrate --once --dry-run", "agent-orchestrate --interval 1m")
)
def orchestrate(
    context: Context,
    once: Annotated[bool, Option("--once", help="Make one pass and exit.")] = False,
    interval: Annotated[str, Option(metavar="DUR", help="The time between passes.")] = "30",
    dry_run: DryRun = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Keep the queue moving.

    It returns expired claims, retries, holds, prioritises, assigns, reorders and syncs. It gives a
    reason for each action, and undoes only its own decisions. --version prints the version.
    """

    session = Session.of(context, project_name, as_json)

    def text(report: Json) -> str:
        lines = [f"{each['action']} {each['id']}: {each['why']}" for each in report["actions"]]
        return "\n".join(lines) or "Nothing to do."

    seconds = max(parse_duration(interval), 0.1)
    orchestrator = Orchestrator(session.project(), dry_run)
    session.answer(orchestrator.make_pass(), text)
    while not once:
        try:
            orchestrator.rest(seconds)
            session.answer(orchestrator.make_pass(), text)
        except QueueError as error:  # a half-edited settings file must not end an overnight run
            session.fail(error)
