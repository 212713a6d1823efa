"""Runs a command beside a scripted model: model_server.py SCRIPT.json COMMAND...

It is started inside a network namespace that has only loopback. The script is a list of turns, each of them
[tool, arguments] or a final text. Every request is appended to requests.jsonl beside it.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 18080
script = Path(sys.argv[1])
turns = json.loads(script.read_text())


def arguments_of(turn):
    arguments = json.dumps(turn[1])
    for worktree in script.parent.glob("home/.agent-queue/app/worktrees/[st]*-*"):
        arguments = arguments.replace("WORKTREE", str(worktree))
    return arguments


def anthropic(request):
    done = json.dumps(request["messages"]).count('"type": "tool_result"')
    turn = turns[min(done, len(turns) - 1)] if request.get("tools") else "ok"
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn}
    if not isinstance(turn, str):
        block = {"type": "tool_use", "id": f"toolu_{done}", "name": turn[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": arguments_of(turn)}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{done}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    stop = {"stop_reason": "end_turn" if isinstance(turn, str) else "tool_use"}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(request):
    done = sum(item.get("type") == "function_call_output" for item in request["input"])
    turn = turns[min(done, len(turns) - 1)]
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn}]}
    if not isinstance(turn, str):
        item = {"type": "function_call", "call_id": f"call_{done}", "name": turn[0], "arguments": arguments_of(turn)}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": f"resp_{done}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{done}", "usage": usage}},
    ]


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with script.with_name("requests.jsonl").open("a") as record:
            record.write(json.dumps(request) + "\n")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in (openai if "responses" in self.path else anthropic)(request):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Model).serve_forever, daemon=True).start()
sys.exit(subprocess.run(sys.argv[2:]).returncode)
