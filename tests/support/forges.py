"""What the two test forges share: a hub is one repository on a forge, as a teammate sees it."""

import json
import os
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from agent_queue.forge.address import locate
from agent_queue.forge.connect import connect
from support.world import ROOT, Place, until

TOOLS = ROOT / ".test-tools"
NOT_INSTALLED = "{} is not installed: run scripts/install-test-forges"
TEAMMATE = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Teammate"), ("EMAIL", "teammate@example.com"))
}


class Hub:
    """A subclass gives `kind`, `setting`, `token`, `environment`, and `url` once it hosts a repository."""

    url = None
    teammate_environment = TEAMMATE

    def __init__(self, folder):
        self.folder = folder
        self._last_steps = {}

    @contextmanager
    def _in_order(self, number, step):
        """A forge's times are whole seconds, so an edit and a labelling are kept out of the same one."""
        before, second = self._last_steps.get(number, (step, 0))
        if before != step:
            until(lambda: time.time() > second + 1.02)
        yield
        self._last_steps[number] = (step, int(time.time()))

    def connect(self):
        with mock.patch.dict(os.environ, self.environment):
            return connect(locate(self.url, self.setting))

    def push(self, branch, files, message="change"):
        """One commit by the teammate. A branch that is new starts from main."""
        clone = self.clone()
        if clone.git("branch", "--remotes", "--list", f"origin/{branch}"):
            clone.git("switch", "-q", "--detach", f"origin/{branch}")
        clone.commit(files, message).git(
            "push", "-q", self.teammate_url, f"HEAD:refs/heads/{branch}"
        )
        return clone.git("rev-parse", "HEAD")

    def delete_branch(self, branch):
        self.clone().git("push", "-q", self.teammate_url, f":refs/heads/{branch}")

    def clone(self):
        clone = Place(
            Path(tempfile.mkdtemp(prefix="teammate-", dir=self.folder)), **self.teammate_environment
        )
        clone.git("clone", "-q", "--shared", self.bare.path, ".")
        return clone


class Request(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes


class Loopback:
    """A web server that keeps its requests. `answer` turns one into a status, headers, and text or data."""

    def __init__(self, answer):
        self.requests = requests = []

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                length = int(self.headers.get("Content-Length", 0))
                request = Request(self.command, self.path, self.headers, self.rfile.read(length))
                if len(request.body) < length:  # the client was killed
                    return
                requests.append(request)
                status, headers, body = answer(request)
                content = (
                    body if isinstance(body, str) else "" if body is None else json.dumps(body)
                ).encode()
                with suppress(ConnectionError):
                    self.send_response_only(status)
                    for name, value in {**headers, "Content-Length": len(content)}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def got_token(self):
        return any("Authorization" in request.headers for request in self.requests)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
