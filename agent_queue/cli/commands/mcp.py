"""The commands that serve MCP and set up its clients."""

from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from agent_queue.cli.commands.options import (
    AsJson,
    Capacities,
    DataDir,
    DryRun,
    ProjectName,
    examples,
)
from agent_queue.cli.session import Session
from agent_queue.core.parse import split_list
from agent_queue.core.views import Json

app = Typer()


@app.command(epilog=examples("agent-queue mcp --tools all"))
def mcp(
    context: Context,
    tools: Annotated[
        str, Option(metavar="SET,...", help="tasks, lanes, goals, relay, breakers or all.")
    ] = "tasks,lanes",
    max_log_size: Annotated[
        float, Option(metavar="MB", min=0.001, help="The size of each log.")
    ] = 5,
    max_output_files: Annotated[int, Option(min=1, help="How many output logs are kept.")] = 50,
    tail_lines: Annotated[int, Option(min=1, help="Lines of output shown for a failure.")] = 50,
    lock_timeout: Annotated[
        float, Option(metavar="MINUTES", min=0.01, help="The longest run.")
    ] = 120,
    data_dir: DataDir = None,
    queue_capacity: Capacities = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Serve the queue and the lanes to an MCP client, over stdio."""
    from agent_queue.lanes.line import Lanes, parse_capacities
    from agent_queue.mcp import server
    from agent_queue.service.processes.run_in_lane import LaneTasks

    session = Session.of(context, project_name, as_json)
    lanes = Lanes(data_dir, parse_capacities(queue_capacity), int(max_log_size * 1e6))
    lane_tasks = LaneTasks(lanes, max_output_files, tail_lines, lock_timeout * 60)
    server.serve(split_list(tools), session.project_name, lane_tasks, session.notify)


@app.command(
    short_help="Set up an MCP client for this project.", epilog=examples("agent-queue setup claude")
)
def setup(
    context: Context,
    client: Annotated[Literal["claude", "codex", "gemini", "cursor"], Argument()],
    remove: Annotated[bool, Option("--remove", help="Take it out again.")] = False,
    dry_run: DryRun = False,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Add the MCP server, a few instructions and sandbox access to a client's project settings.

    Safe to repeat.
    """
    from agent_queue.service.onboarding import mcp_clients

    session = Session.of(context, project_name, as_json)

    def text(report: Json) -> str:
        return "\n".join([*(each["diff"] for each in report["changes"]), report["next"]])

    project = session.project(create=not (remove or dry_run), must_exist=False)
    session.answer(mcp_clients.apply(project, client, remove, dry_run), text)
