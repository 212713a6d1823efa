"""The `breaker` command."""

from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from agent_queue.cli import tables
from agent_queue.cli.commands.options import AsJson, ProjectName, examples
from agent_queue.cli.session import Session
from agent_queue.core import breakers
from agent_queue.core.errors import usage
from agent_queue.core.parse import parse_duration
from agent_queue.service.tasks import breaker_control

app = Typer()


@app.command(
    short_help="See, pause or resume agents that keep failing.",
    epilog=examples(
        "agent-queue breaker list",
        "agent-queue breaker reset claude",
        "agent-queue breaker configure claude --threshold 3 --fallback codex",
    ),
)
def breaker(
    context: Context,
    action: Annotated[
        Literal["status", "list", "trip", "reset", "configure"], Argument()
    ] = "status",
    name: Annotated[
        str | None, Argument(metavar="[PROFILE]", help="A profile, or an agent's name.")
    ] = None,
    reason: Annotated[str, Option(help="With trip: why.")] = "tripped by hand",
    threshold: Annotated[
        int | None, Option(help="With configure: how many failing tasks open it.")
    ] = None,
    window: Annotated[
        str | None, Option(metavar="DUR", help="With configure: within how long.")
    ] = None,
    cooldown: Annotated[
        str | None, Option(metavar="DUR", help="With configure: how long it stays open.")
    ] = None,
    fallback: Annotated[
        str | None, Option(metavar="PROFILE", help="With configure: who works meanwhile.")
    ] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """See, pause or resume the profiles and agents that keep failing."""
    session = Session.of(context, project_name, as_json)
    project = session.project()
    if action == "list" or (action == "status" and not name):
        session.answer(breaker_control.listed(project), tables.breaker_table)
    elif not name:
        raise usage(f"Name the profile to {action}.", "agent-queue breaker list")
    elif action == "trip":
        session.answer(breaker_control.change(project, name, breakers.trip, reason=reason))
    elif action == "reset":
        session.answer(breaker_control.change(project, name, breakers.reset))
    elif action == "configure":
        limits = {
            "failure_threshold": threshold,
            "window_seconds": window and parse_duration(window),
            "cooldown_seconds": cooldown and parse_duration(cooldown),
            "fallback_agent": fallback,
        }
        session.answer(breaker_control.change(project, name, breakers.configure, **limits))
    else:
        session.answer(breaker_control.shown(project, name))
