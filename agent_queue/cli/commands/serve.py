from typing import Annotated

from typer import Option

from agent_queue.cli.session import Session


def serve(
    session: Session,
    host: Annotated[str, Option(help="Any other address needs TLS or a tunnel in front of it.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[list[str] | None, Option(metavar="NAME", help="A name that a proxy reaches it by.")] = None,
) -> None:
    """Serve the live board and the HTTP API. It prints a URL with a token; AGENT_QUEUE_WEB_TOKEN fixes the token.

    $ agent-queue serve --port 8000
    """
    from agent_queue.web import server

    server.serve(session.project(create=True), host, port, allow_host or [], lambda url: session.answer({"url": url}))
