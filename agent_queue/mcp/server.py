from collections.abc import Callable, Sequence
from contextlib import closing

from mcp.server import MCPServer

from agent_queue import __version__
from agent_queue.core.callbacks import Notify
from agent_queue.core.errors import usage
from agent_queue.core.text import listing
from agent_queue.mcp import breaker_tools, goal_tools, lane_tools, relay_tools, task_tools
from agent_queue.mcp.connection import Connection
from agent_queue.service.run_in_lane import LaneTasks

INSTRUCTIONS = (
    "To work the queue: get_next_task with worktree true, edit only in that worktree, then finish_task. Repeat until "
    "no_items. Run builds and tests through run_task, so that agents take turns."
)


def serve(sets: Sequence[str], project_name: str | None, lane_tasks: LaneTasks, notify: Notify) -> None:
    app = MCPServer("agent-queue", version=__version__, instructions=INSTRUCTIONS, log_level="WARNING")
    with closing(Connection(app, project_name, notify)) as connection:
        known: dict[str, Callable[[Connection], None]] = {
            "tasks": task_tools.add,
            "lanes": lambda connection: lane_tools.add(connection, lane_tasks),
            "goals": goal_tools.add,
            "relay": relay_tools.add,
            "breakers": breaker_tools.add,
        }
        if unknown := set(sets) - {*known, "all"}:
            raise usage(f"There is no tool set {listing(unknown)}. There are {listing(known)} and all.")
        for name in known if "all" in sets else sets:
            known[name](connection)
        app.run()
