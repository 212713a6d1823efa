"""Starting the web server."""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from agent_queue.core.errors import QueueError
from agent_queue.core.views import Json
from agent_queue.service.project.context import Project
from agent_queue.web import agent_routes, board_routes, feed, inbox_routes, tokens
from agent_queue.web.guard import Guard


def serve(
    project: Project, host: str, port: int, names: Sequence[str], announce: Callable[[Json], object]
) -> None:
    """Serve the board and the API until interrupted. `announce` is given the two links first."""
    token = tokens.for_people(project.folder)
    listener = _listen(host, port)
    os.chdir("/")  # the worktree that we were started in says nothing about a caller's task
    pages = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for_workers = [*agent_routes.ROUTES, Route("/events", feed.events)]
    app = Starlette(routes=[*for_workers, *board_routes.ROUTES, *inbox_routes.ROUTES, pages])
    guard = Guard(app, token, [host, *names], for_workers)
    # No access log: it would hold the token.
    options = uvicorn.Config(guard, access_log=False, log_level="error", lifespan="off", ws="none")
    server = uvicorn.Server(options)
    app.state.project = project
    app.state.is_closing = lambda: server.should_exit
    app.state.token = tokens.for_workers(token)
    address = f"[{host}]" if ":" in host else host
    base = f"http://{address}:{listener.getsockname()[1]}"
    announce(
        {
            "url": f"{base}/?token={quote(token, safe='')}",
            "for_agents": f"{base}/instructions?token={app.state.token}",
        }
    )
    with suppress(KeyboardInterrupt):
        server.run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, which is opened early so that the links can name its port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise QueueError(
            "cannot_listen", f"{error.strerror}.", "agent-queue serve --port 0"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
