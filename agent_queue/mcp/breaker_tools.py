"""The MCP tools that show and steer circuit breakers."""

from collections.abc import Callable
from typing import Any

from agent_queue.core import breakers
from agent_queue.mcp.connection import ADDS, READS, SETS, Connection
from agent_queue.service.tasks import breaker_control


def add(connection: Connection) -> None:
    """Register the tools of the set `breakers`."""

    async def change(agent_id: str, rule: Callable[..., None], **arguments: Any) -> str:
        """Apply a rule to an agent's breaker, and return the breaker as JSON."""
        return await connection.do(
            lambda _: breaker_control.change(connection.project(True), agent_id, rule, **arguments)
        )

    @connection.tool(READS)
    async def circuit_breaker_status(agent_id: str) -> str:
        """The breaker of an agent or profile: closed, open or half-open."""
        return await connection.do(lambda _: breaker_control.shown(connection.project(), agent_id))

    @connection.tool(READS)
    async def circuit_breaker_list() -> str:
        """Every breaker."""
        return await connection.do(lambda _: breaker_control.listed(connection.project()))

    @connection.tool(SETS)
    async def circuit_breaker_trip(agent_id: str, reason: str = "tripped by hand") -> str:
        """Stop this agent's claims, in every process, for its cool-down."""
        return await change(agent_id, breakers.trip, reason=reason)

    @connection.tool(SETS)
    async def circuit_breaker_reset(agent_id: str) -> str:
        """Let this agent claim again."""
        return await change(agent_id, breakers.reset)

    @connection.tool(SETS)
    async def circuit_breaker_configure(
        agent_id: str,
        failure_threshold: int | None = None,
        window_seconds: float | None = None,
        cooldown_seconds: float | None = None,
        fallback_agent: str | None = None,
    ) -> str:
        """Set its limits: at first 5 failures in 60 s, and a cool-down of 300 s.

        The fallback works meanwhile.
        """
        return await change(
            agent_id,
            breakers.configure,
            failure_threshold=failure_threshold,
            fallback_agent=fallback_agent,
            window_seconds=window_seconds,
            cooldown_seconds=cooldown_seconds,
        )

    @connection.tool(ADDS)
    async def circuit_breaker_record_failure(
        agent_id: str, failure_type: str, error_message: str
    ) -> str:
        """Count a failure against this agent."""
        return await change(
            agent_id, breakers.record_failure, reason=f"{failure_type}: {error_message}"
        )

    @connection.tool(ADDS)
    async def circuit_breaker_record_success(agent_id: str) -> str:
        """Count a success, which closes a half-open breaker."""
        return await change(agent_id, breakers.record_success)
