"""Runs a command beside a scripted model: model_server.py SCRIPT.json COMMAND...

It is started inside a network namespace that has only loopback. The script is a list of turns, given out in order;
the last one repeats. A turn is a text, [tool, arguments], or an HTTP status. A status is the answer to every request
until the CLI is started again, which its launcher tells with a GET. Each request that takes a turn is appended to
requests.jsonl beside the script, and the path of each GET to fetched.txt.

With SUBSCRIBED_AGENTS set, that many agents work at once, each through the whole script. They need a login,
which model_logins.py renews.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import model_apis
import model_logins

PORT = 18080
FAULTS = {401: "Incorrect API key provided", 500: "Internal server error", 529: "Overloaded"}


class Script:
    def __init__(self, path):
        self.path = path
        self.turns = json.loads(path.read_text())
        self.numbers = itertools.count()
        self.has_failed = False

    def restart(self):
        if self.has_failed:
            self.has_failed = False
            self._advance()

    def take(self, request):
        with self.path.with_name("requests.jsonl").open("a") as record:
            record.write(json.dumps(request) + "\n")
        turn = json.dumps(self.turns[0])
        self.has_failed = isinstance(self.turns[0], int)
        if not self.has_failed:
            self._advance()
        for worktree in self.path.parent.glob("home/.agent-queue/app/worktrees/[st]*-*"):
            turn = turn.replace("WORKTREE", str(worktree))
        return json.loads(turn)

    def turn_after(self, request):
        """The turn that follows the tool calls which this conversation has had."""
        return self.turns[
            len(re.findall(r'"(?:tool_result|function_call_output)"', json.dumps(request)))
        ]

    def _advance(self):
        self.turns = self.turns[1:] or self.turns


def is_aside(request):
    """Such as asking for a title. aider never offers tools, and makes no such requests."""
    return not request.get("tools") and "SEARCH/REPLACE" not in json.dumps(request)


class Model(BaseHTTPRequestHandler):
    def do_GET(self):
        with script.path.with_name("fetched.txt").open("a") as record:
            record.write(self.path + "\n")
        if self.path == "/started":
            script.restart()
        self._send(200 if self.path == "/started" else 404, "application/json", "{}")

    def do_CONNECT(self):
        if not logins or self.path.partition(":")[0] not in model_logins.HOSTS:
            return self._send(403, "application/json", "{}")
        self.send_response(200)
        self.end_headers()
        with logins.tls().wrap_socket(self.connection, server_side=True) as inner:
            return Model(inner, self.client_address, self.server)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if logins and self.path.endswith("/oauth/token"):
            status, answer = logins.renew(request)
            return self._send(status, "application/json", json.dumps(answer))
        api = next((api for path, api in model_apis.BY_PATH.items() if path in self.path), None)
        if api is None:
            return self._send(404, "application/json", "{}")
        turn = self._turn(request)
        if isinstance(turn, int):
            error = {"type": "api_error", "code": turn, "message": FAULTS[turn]}
            return self._send(
                turn, "application/json", json.dumps({"type": "error", "error": error})
            )
        answer = api(turn, next(script.numbers), request)
        if isinstance(answer, dict):
            return self._send(200, "application/json", json.dumps(answer))
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in answer]
        stream = "".join(
            f"{name}data: {json.dumps(event)}\n\n"
            for name, event in zip(names, answer, strict=True)
        )
        end = "data: [DONE]\n\n" if api is model_apis.chat_completions else ""
        return self._send(200, "text/event-stream", stream + end)

    def _turn(self, request):
        if is_aside(request):
            return "ok"
        if not logins:
            return script.take(request)
        return script.turn_after(request) if logins.admits(self.headers) else 401

    def _send(self, status, kind, body):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header(
            "Retry-After-Ms", "1"
        )  # the CLIs that heed these run out of retries sooner
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


script = Script(Path(sys.argv[1]))
logins = None
if agents := os.environ.get("SUBSCRIBED_AGENTS"):
    logins = model_logins.Logins(script.path.parent, int(agents), "LENIENT" in os.environ)
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
threading.Thread(
    target=ThreadingHTTPServer(("127.0.0.1", PORT), Model).serve_forever, daemon=True
).start()
sys.exit(subprocess.run(sys.argv[2:]).returncode)
