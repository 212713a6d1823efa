"""What the server remembers for its one client, and how it runs the services for it."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from agent_queue.core.callbacks import Notify
from agent_queue.core.errors import QueueError, explained
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import Json
from agent_queue.runner import reviewer
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.service.project.locate import open_project
from agent_queue.service.tasks import claim_task
from agent_queue.system import error_log

PATIENCE_SECONDS = 45  # the shortest limit that a client is known to have is 60
PROGRESS_SECONDS = 2

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(destructive_hint=False, open_world_hint=False)
SETS = ToolAnnotations(destructive_hint=True, idempotent_hint=True, open_world_hint=False)
PUBLISHES = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=True)
RUNS = ToolAnnotations(destructive_hint=True, open_world_hint=True)


class Call:
    """One call in progress, as the thread that works on it sees it."""

    def __init__(self) -> None:
        self.over = threading.Event()
        self.news = "Working."

    def cancelled(self) -> bool:
        return self.over.is_set()

    def say(self, news: str) -> None:
        """Set the text of the next progress notification."""
        self.news = news


class Connection:
    """The server's state for its one client: the project, and the claims that it keeps alive."""

    def __init__(self, app: MCPServer, project_name: str | None, notify: Notify) -> None:
        self.app = app
        self.agent = os.environ.get("AGENT_QUEUE_AGENT") or f"mcp-{os.urandom(3).hex()}"
        self._project_name = project_name
        self._notify = notify
        self._project: Project | None = None
        self._tokens: dict[int, str] = {}
        self._renewed: set[int] = set()
        self._closed = threading.Event()
        self._threads = ThreadPoolExecutor(256)

    def tool(self, annotations: ToolAnnotations) -> Callable[[Callable[..., Any]], object]:
        """Return a decorator that registers a tool, described by its docstring on one line.

        It has no output schema, which every agent would pay for in context.
        """

        def register(function: Callable[..., Any]) -> object:
            description = " ".join((function.__doc__ or "").split())
            decorate = self.app.tool(
                description=description, annotations=annotations, structured_output=False
            )
            return decorate(function)

        return register

    async def do(
        self, work: Callable[[Call], object], context: Context[Any, Any] | None = None
    ) -> str:
        """Run blocking work on a thread, and return its answer as text or JSON.

        With a context, the client hears of progress meanwhile. If it cancels, the work is told.
        """
        call = Call()
        future = asyncio.wrap_future(self._threads.submit(work, call))
        try:
            for tick in count(1):
                done, _ = await asyncio.wait([future], timeout=PROGRESS_SECONDS)
                if done:
                    break
                if context:
                    await context.report_progress(tick, message=call.news)
            answer = future.result()
        except Exception as error:
            failure = error_log.caught(error, "an MCP call")
            raise ToolError(failure.message) from failure
        finally:
            call.over.set()

        if isinstance(answer, str):
            return answer
        return msgspec.json.encode(answer).decode()

    def project(self, create: bool = False) -> Project:
        """Return the project, which is opened on first use, since the lanes need no repository."""
        if self._project is None:
            folder = os.environ.get("CLAUDE_PROJECT_DIR")
            at = Path(folder) if folder else None
            self._project = open_project(
                self._project_name,
                create=create,
                notify=self._notify,
                at=at,
                reviewer=reviewer.for_worker,
            )
            threading.Thread(target=self._renew, args=(self._project,), daemon=True).start()
        return self._project

    def hidden_variables(self) -> set[str]:
        """Return the variables to keep from commands: none, if the client has opened no queue."""
        return self._project.hidden_variables() if self._project else set()

    def claim(
        self,
        call: Call,
        agent: str | None,
        worktree: bool = False,
        wait: float = 0,
        task_id: int | None = None,
    ) -> Json:
        """Claim a task for the client, remember its token, and keep its lease renewed."""
        project = self.project()
        request = claim_task.new_request(project, agent or self.agent, task_id=task_id)
        task = claim_task.claim(
            project, request, worktree, min(wait, PATIENCE_SECONDS), call.cancelled
        )
        self._tokens[task["id"]] = task["token"]
        self._renewed.add(task["id"])
        return task

    def caller(self, task_id: int, token: str | None = None) -> Caller:
        """Return who calls about a task, by the token given or else the one that we remember."""
        return claim_task.remote_caller(self.project(), task_id, token or self._tokens.get(task_id))

    def forget(self, task_id: int) -> None:
        """Stop renewing a claim that the client has ended itself, and drop its token."""
        self._renewed.discard(task_id)
        self._tokens.pop(task_id, None)

    def _renew(self, project: Project) -> None:
        """Renew the client's claims, three times in each lease, until the connection closes."""
        pause = 0.0
        while not self._closed.wait(pause or 1):
            with suppress(QueueError, OSError):
                pause = project.settings.lease / 3
            for task_id in list(self._renewed):
                caller = Caller(self._tokens.get(task_id, ""))
                try:
                    transaction.decide(project, claims.heartbeat, task_id, caller)
                except (QueueError, OSError) as error:
                    if explained(error).code in ("claim_lost", "illegal_state"):
                        self._renewed.discard(task_id)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown()
