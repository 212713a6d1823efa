"""The MCP tools that pass a goal along a chain of roles."""

from typing import Any

from mcp.server.mcpserver import Context

from agent_queue.core.model.task import Relay
from agent_queue.core.views import Json
from agent_queue.mcp.connection import ADDS, PATIENCE_SECONDS, READS, SETS, Call, Connection
from agent_queue.service.tasks import relay_control


def add(connection: Connection) -> None:
    """Register the tools of the set `relay`."""

    @connection.tool(ADDS)
    async def create_relay_pipeline(
        name: str,
        goal: str,
        agent_types: list[str],
        token_budget: int = 100_000,
        min_quality: float = 0,
    ) -> str:
        """Start a relay, with a step for each role in agent_types."""
        limits = Relay(token_budget, min_quality)
        return await connection.do(
            lambda _: relay_control.start(connection.project(True), goal, agent_types, limits, name)
        )

    @connection.tool(READS)
    async def get_relay_status(pipeline_id: int) -> str:
        """A relay and its steps."""
        return await connection.do(
            lambda _: relay_control.status(connection.project(), pipeline_id)
        )

    @connection.tool(READS)
    async def get_relay_baton(pipeline_id: int) -> str:
        """What the current step must know.

        To change code, first claim it: get_next_task with worktree true.
        """
        return await connection.do(
            lambda _: relay_control.handoff(connection.project(), pipeline_id)
        )

    @connection.tool(ADDS)
    async def advance_relay(
        context: Context[Any, Any],
        pipeline_id: int,
        quality_score: float,
        tokens_used: int,
        output_summary: str = "",
        l_score: float | None = None,
        output_entity_id: int | str | None = None,
    ) -> str:
        """Submit the current step, with your score of it from 0 to 1."""

        def work(_: Call) -> Json:
            given = {"l_score": l_score, "output_entity_id": output_entity_id}
            meta = {key: value for key, value in given.items() if value is not None}
            return relay_control.advance(
                connection.project(),
                pipeline_id,
                connection.caller,
                output_summary,
                quality_score,
                tokens_used,
                PATIENCE_SECONDS,
                meta,
            )

        return await connection.do(work, context)

    @connection.tool(SETS)
    async def retry_relay_step(
        pipeline_id: int, step_index: int, token_budget: int | None = None
    ) -> str:
        """Queue a failed or held step again, counting from 0, with a new budget if it ran out."""
        return await connection.do(
            lambda _: relay_control.retry(
                connection.project(), pipeline_id, step_index, token_budget
            )
        )

    @connection.tool(READS)
    async def list_relay_pipelines(status: str | None = None, limit: int = 50) -> str:
        """Relays, newest first."""

        def work(_: Call) -> list[Json]:
            newest_first = relay_control.listed(connection.project(), status)[::-1]
            return newest_first[: max(limit, 0)]

        return await connection.do(work)
