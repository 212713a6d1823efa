import os
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from agent_queue.core.callbacks import Notify
from agent_queue.core.errors import QueueError
from agent_queue.service.project.context import Project
from agent_queue.web import agent_routes, board_routes, feed
from agent_queue.web.guard import Guard


def serve(project: Project, host: str, port: int, names: Sequence[str], announce: Notify) -> None:
    # Taken out of the environment, or the checks that we start would inherit it.
    token = os.environ.pop("AGENT_QUEUE_WEB_TOKEN", "") or secrets.token_urlsafe(24)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise QueueError("cannot_listen", f"{error.strerror}.", "agent-queue serve --port 0") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    os.chdir("/")  # the worktree that we were started in says nothing about a caller's task
    pages = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    app = Starlette(routes=[*agent_routes.ROUTES, *board_routes.ROUTES, Route("/events", feed.events), pages])
    # No access log: it would hold the token.
    options = uvicorn.Config(
        Guard(app, token, [host, *names]), access_log=False, log_level="error", lifespan="off", ws="none"
    )
    server = uvicorn.Server(options)
    app.state.project, app.state.token, app.state.is_closing = project, token, lambda: server.should_exit
    address = f"[{host}]" if ":" in host else host
    announce(f"http://{address}:{listener.getsockname()[1]}/?token={quote(token, safe='')}")
    with suppress(KeyboardInterrupt):
        server.run([listener])
