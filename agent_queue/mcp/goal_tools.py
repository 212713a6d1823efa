"""The MCP tools that add goals and plan them."""

from typing import Any

from mcp.server.mcpserver import Context

from agent_queue.core.planner_reply import Strategy
from agent_queue.core.tasks import editing
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import is_goal, task_view
from agent_queue.mcp.connection import ADDS, PATIENCE_SECONDS, PUBLISHES, READS, Call, Connection
from agent_queue.runner import goal_planning
from agent_queue.service import transaction
from agent_queue.service.tasks import queries


def add(connection: Connection) -> None:
    """Register the tools of the set `goals`."""

    @connection.tool(ADDS)
    async def create_goal(
        name: str, description: str, metadata: dict[str, Any] | None = None
    ) -> str:
        """Add a goal. Give it tasks with decompose_goal or create_task."""

        def work(_: Call) -> Json:
            project = connection.project(create=True)
            goal = transaction.decide(
                project, editing.add, title=name, description=description, meta=metadata, goal=True
            )
            return task_view(goal) | {"goal_id": goal.id}

        return await connection.do(work)

    @connection.tool(PUBLISHES)
    async def decompose_goal(
        context: Context[Any, Any], goal_id: int, strategy: Strategy = "parallel"
    ) -> str:
        """Have a planner agent split a goal into tasks, and queue them.

        On status planning, call it again.
        """

        def work(call: Call) -> Json:
            return goal_planning.plan_and_queue(
                connection.project(), goal_id, strategy, PATIENCE_SECONDS, call.cancelled
            )

        return await connection.do(work, context)

    @connection.tool(READS)
    async def get_goal(goal_id: int) -> str:
        """A goal, with its progress, its cost and the ids of its children."""
        return await connection.do(lambda _: queries.shown(connection.project(), goal_id))

    @connection.tool(READS)
    async def list_goals(status: str | None = None) -> str:
        """Goals, with their progress."""
        wanted = "pending" if status == "active" else status

        def work(_: Call) -> list[Json]:
            return [task for task in queries.listed(connection.project(), wanted) if is_goal(task)]

        return await connection.do(work)
