"""Each everyday call through the CLI, MCP and HTTP, on a small queue and a large one: interfaces.py [SMALL LARGE]"""

import asyncio
import json
import os
import subprocess
import sys
import time
from statistics import median
from urllib.request import urlopen

from mcp import Client, StdioServerParameters
from scratch import call, measure, report, repository, task_list, workspace

ROUNDS = 5
COMMANDS = (
    "status",
    "list",
    "show 7",
    "plan",
    "log",
    "inbox",
    "report",
    "export",
    "doctor",
    "add another",
    "priority 9 high",
    "add-file tasks.md",
    "claim --agent a",
    "run --dry-run --command true",
)
TOOLS = {
    "queue_status": {},
    "list_tasks": {},
    "get_task": {"task_id": 7},
    "create_task": {"title": "another"},
    "get_next_task": {},
}
ROUTES = {"/api/tasks": None, "/api/board": None, "/task": None, "/create": b"instructions=another"}


def through_the_cli(repo):
    for command in COMMANDS:
        times = [measure(repo, "agent-queue", *command.split())[0] for _ in range(ROUNDS)]
        yield f"CLI {command}", median(times)


async def through_mcp(repo):
    server = StdioServerParameters(
        command="agent-queue", args=["mcp"], env=dict(os.environ), cwd=repo
    )
    found = []
    async with Client(server) as client:
        for tool, arguments in TOOLS.items():
            times = []
            for _ in range(ROUNDS):
                began = time.perf_counter()
                assert not (await client.call_tool(tool, arguments)).is_error, tool
                times.append(time.perf_counter() - began)
            found.append((f"MCP {tool}", median(times)))
    return found


def through_http(repo):
    command = ["agent-queue", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            for route, body in ROUTES.items():
                times = []
                for _ in range(ROUNDS):
                    began = time.perf_counter()
                    urlopen(url.replace("/?", f"{route}?"), body).read()
                    times.append(time.perf_counter() - began)
                yield f"HTTP {route}", median(times)
        finally:
            server.terminate()


def times_with(folder, tasks):
    repo = repository(folder / str(tasks), {"tasks.md": task_list(tasks)}, check="true")
    call(repo, "agent-queue", "add-file", "tasks.md")
    return dict([*through_the_cli(repo), *asyncio.run(through_mcp(repo)), *through_http(repo)])


with workspace() as folder:
    sizes = [int(size) for size in sys.argv[1:] or (30, 7000)]
    small, large = (times_with(folder, size) for size in sizes)
for name, seconds in small.items():
    report(
        name,
        f"{1000 * seconds:.0f} ms, and {1000 * large[name]:.0f} ms: {large[name] / seconds:.1f}x",
    )
