"""Reading and setting the circuit breakers."""

from collections.abc import Callable
from typing import Any

from agent_queue.core.queue import Queue
from agent_queue.core.views import Json
from agent_queue.core.views.breakers import breaker_view
from agent_queue.service import transaction
from agent_queue.service.project.context import Project


def shown(project: Project, name: str) -> Json:
    """Return the state of the circuit breaker of this name."""
    return breaker_view(project.store.read(), name)


def listed(project: Project) -> list[Json]:
    """Return the state of every circuit breaker."""
    queue = project.store.read()
    return [breaker_view(queue, name) for name in queue.ledger.breakers]


def change(project: Project, name: str, rule: Callable[..., None], **arguments: Any) -> Json:
    """Apply one of the core's rules to a circuit breaker, and return its new state."""

    def decision(queue: Queue) -> Json:
        rule(queue, name, **arguments)
        return breaker_view(queue, name)

    return transaction.decide(project, decision)
