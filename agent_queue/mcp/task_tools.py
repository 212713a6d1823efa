"""The MCP tools that add, claim and finish tasks."""

from typing import Any, Literal

from mcp.server.mcpserver import Context

from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Wording
from agent_queue.core.parse import parse_priority
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import editing
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import task_view, waiting_view
from agent_queue.mcp.connection import (
    ADDS,
    PATIENCE_SECONDS,
    PUBLISHES,
    READS,
    SETS,
    Call,
    Connection,
)
from agent_queue.service import transaction
from agent_queue.service.submit import task_guards
from agent_queue.service.tasks import land_task, queries, set_status

_WHEN_NONE = {
    "no_items": "stop",
    "not_yet": "call again, with wait_seconds",
    "paused": "call again later",
}


def add(connection: Connection) -> None:
    """Register the tools of the set `tasks`."""

    @connection.tool(ADDS)
    async def create_task(
        title: str,
        goal_id: int | None = None,
        description: str = "",
        priority: int = 5,
        dependencies: list[int] | None = None,
    ) -> str:
        """Add a task. Priority is 1 to 10, highest first. Dependencies are task ids."""

        def work(_: Call) -> Json:
            fields = Wording(
                title=title, description=description, depends_on=tuple(dependencies or ())
            )
            fields["priority_level"] = parse_priority(priority)
            fields["placed_by_agent"] = goal_id is not None
            return task_view(
                transaction.decide(connection.project(create=True), editing.add, goal_id, **fields)
            )

        return await connection.do(work)

    @connection.tool(ADDS)
    async def get_next_task(
        context: Context[Any, Any],
        agent: str | None = None,
        worktree: bool = False,
        wait_seconds: float = 0,
    ) -> str:
        """Claim the best ready task.

        To change code, pass worktree true and edit only in the folder returned.
        """

        def work(call: Call) -> Json:
            try:
                return connection.claim(call, agent, worktree, wait_seconds)
            except QueueError as error:
                if error.code not in claims.NOTHING_TO_CLAIM:
                    raise
                return error.as_json() | {"hint": _WHEN_NONE[error.code]}

        return await connection.do(work, context)

    @connection.tool(SETS)
    async def update_task_status(
        task_id: int,
        status: Literal["pending", "in_progress", "completed", "failed", "cancelled"],
        result: str | None = None,
        error: str | None = None,
        token: str | None = None,
    ) -> str:
        """Give back, claim, complete (with no merge), fail or cancel a task.

        A token is needed only after a restart.
        """

        def work(call: Call) -> Json:
            project = connection.project()
            if status == "in_progress":
                if not project.store.read().get(task_id).claim:
                    return connection.claim(call, None, task_id=task_id)
                caller = connection.caller(task_id, token)
                return task_view(transaction.decide(project, claims.heartbeat, task_id, caller))

            caller = connection.caller(task_id, token)
            text = result
            if status == "failed" and error:
                text = error
            task = set_status.move(project, task_id, status, caller, text)
            connection.forget(task_id)
            return task_view(task)

        return await connection.do(work)

    @connection.tool(PUBLISHES)
    async def finish_task(
        context: Context[Any, Any],
        task_id: int,
        result: str | None = None,
        token: str | None = None,
        message: str | None = None,
    ) -> str:
        """Commit the task's worktree, check it, merge it and tick its box.

        On status queued, call it again.
        """

        def work(call: Call) -> Json:
            caller = connection.caller(task_id, token)
            return land_task.done(
                connection.project(),
                task_id,
                caller,
                result,
                PATIENCE_SECONDS,
                call.cancelled,
                message,
            )

        return await connection.do(work, context)

    @connection.tool(SETS)
    async def ask(task_id: int, text: str, blocked: bool = False, token: str | None = None) -> str:
        """Leave your task for a person, with a question or why it is blocked. Its work is kept."""

        def work(_: Call) -> Json:
            need = NeedsPerson("help" if blocked else "answer", text)
            task = task_guards.ask(
                connection.project(), task_id, connection.caller(task_id, token), need
            )
            connection.forget(task_id)
            return waiting_view(task)

        return await connection.do(work)

    @connection.tool(READS)
    async def get_task(task_id: int) -> str:
        """One task in full."""
        return await connection.do(lambda _: queries.shown(connection.project(), task_id))

    @connection.tool(READS)
    async def list_tasks(
        goal_id: int | None = None, status: str | None = None, limit: int = 50
    ) -> str:
        """Tasks in queue order. Status may also be ready or blocked."""
        return await connection.do(
            lambda _: queries.listed(connection.project(), status, goal=goal_id)[: max(limit, 0)]
        )

    @connection.tool(READS)
    async def queue_status() -> str:
        """The counts, who is doing what, and why nothing is moving if nothing is."""
        return await connection.do(lambda _: queries.status(connection.project()))
