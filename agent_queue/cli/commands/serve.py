"""The `serve` command."""

from typing import Annotated

from typer import Context, Option, Typer

from agent_queue.cli.commands.options import AsJson, ProjectName, examples
from agent_queue.cli.session import Session

app = Typer()


@app.command(epilog=examples("agent-queue serve --port 8000"))
def serve(
    context: Context,
    host: Annotated[
        str, Option(help="Any other address needs TLS or a tunnel in front of it.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name that a proxy reaches it by.")
    ] = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> None:
    """Serve the live board and the HTTP API.

    It prints a link for you, and one for agents that cannot approve.
    """
    from agent_queue.web import server

    session = Session.of(context, project_name, as_json)
    server.serve(session.project(create=True), host, port, allow_host or [], session.answer)
