"""A claim over MCP beside a whole-process `claim`, with 1,000 tasks."""

import asyncio
import os
import time
from statistics import median

from mcp import Client, StdioServerParameters
from scratch import call, measure, report, repository, task_list, workspace


async def compare(repo):
    over_mcp, by_cli = [], []
    async with Client(
        StdioServerParameters(command="agent-queue", args=["mcp"], env=dict(os.environ), cwd=repo)
    ) as client:
        for _ in range(31):
            by_cli.append(measure(repo, "agent-queue", "claim", "--agent", "a")[0])
            began = time.perf_counter()
            assert '"token"' in (await client.call_tool("get_next_task", {})).content[0].text
            over_mcp.append(time.perf_counter() - began)
    return median(over_mcp) * 1000, median(by_cli) * 1000


with workspace() as folder:
    repo = repository(folder / "app", {"tasks.md": task_list(1000)})
    call(repo, "agent-queue", "add-file", "tasks.md")
    ours, whole = asyncio.run(compare(repo))
    report(
        "claim over MCP / by the CLI, 1,000 tasks",
        f"{ours / whole:.3f}x ({ours:.0f} / {whole:.0f} ms)",
        "0.1",
    )
