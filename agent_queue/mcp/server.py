"""Serving the chosen sets of tools over stdio."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

from agent_queue import __version__
from agent_queue.core.callbacks import Notify
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.text import listing, one_line
from agent_queue.mcp import breaker_tools, goal_tools, lane_tools, relay_tools, task_tools
from agent_queue.mcp.connection import Connection
from agent_queue.service.processes.run_in_lane import LaneTasks

INSTRUCTIONS = (
    "To work the queue: get_next_task with worktree true, edit only in that worktree, "
    "then finish_task. Repeat until no_items. "
    "Run builds and tests through run_task, so that agents take turns."
)


class Server(MCPServer):
    async def call_tool(
        self, name: str, arguments: dict[str, Any], *rest: Any, **options: Any
    ) -> Any:
        """Call a tool, and give an error as bare JSON. The SDK would put its own words first."""
        try:
            return await super().call_tool(name, arguments, *rest, **options)
        except ToolError as error:
            text = msgspec.json.encode(_failure_behind(error).as_json()).decode()
            return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)


def _failure_behind(error: ToolError) -> QueueError:
    """Return our own error among the causes, or else the SDK's complaint as a usage error."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, QueueError):
            return cause
        cause = cause.__cause__
    return usage(one_line(str(error), 1000), "call it again")


def serve(
    sets: Sequence[str], project_name: str | None, lane_tasks: LaneTasks, notify: Notify
) -> None:
    """Serve the named sets of tools over stdio, until the client goes."""
    app = Server("agent-queue", version=__version__, instructions=INSTRUCTIONS, log_level="WARNING")
    with closing(Connection(app, project_name, notify)) as connection:
        known: dict[str, Callable[[Connection], None]] = {
            "tasks": task_tools.add,
            "lanes": lambda connection: lane_tools.add(connection, lane_tasks),
            "goals": goal_tools.add,
            "relay": relay_tools.add,
            "breakers": breaker_tools.add,
        }
        if unknown := set(sets) - {*known, "all"}:
            raise usage(
                f"There is no tool set {listing(unknown)}. There are {listing(known)} and all."
            )
        chosen = known if "all" in sets else sets
        for name in chosen:
            known[name](connection)
        app.run()
