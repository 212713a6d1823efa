"""The MCP tools that run commands in lanes."""

from typing import Any

from mcp.server.mcpserver import Context

from agent_queue.mcp.connection import RUNS, SETS, Call, Connection
from agent_queue.service.processes.run_in_lane import LaneTasks


def add(connection: Connection, lane_tasks: LaneTasks) -> None:
    """Register the tools of the set `lanes`."""

    @connection.tool(RUNS)
    async def run_task(
        context: Context[Any, Any],
        command: str,
        working_directory: str,
        queue_name: str = "global",
        timeout_seconds: float = 1200,
        env_vars: str = "",
    ) -> str:
        """Run a build, test or other costly shell command in its turn.

        Waiting is not timed. env_vars: K=v,K2=v2.
        """

        def work(call: Call) -> object:
            return lane_tasks.run(
                command,
                working_directory,
                queue_name,
                timeout_seconds,
                env_vars,
                connection.hidden_variables(),
                call.cancelled,
                call.say,
            )

        return await connection.do(work, context)

    @connection.tool(SETS)
    async def clear_task_logs() -> str:
        """Delete the output logs of finished run_task commands."""
        return await connection.do(lambda _: f"Deleted {lane_tasks.clear_logs()} logs.")
