"""Circuit breakers: pause an agent or profile that keeps failing, then let one trial through."""

from typing import Any, Literal

from agent_queue.core.errors import usage
from agent_queue.core.model.ledger import Breaker
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.core.text import one_line


def get(queue: Queue, name: str) -> Breaker:
    return queue.ledger.breakers.get(name, Breaker())


def state(queue: Queue, name: str) -> Literal["closed", "open", "half-open"]:
    open_until = get(queue, name).open_until
    if open_until is None:
        return "closed"
    return "open" if queue.now < open_until else "half-open"


def admits(queue: Queue, name: str) -> bool:
    if (
        state(queue, name) == "half-open" and get(queue, name).outage
    ):  # a try costs nothing, so every slot may make one
        return True
    if state(queue, name) == "half-open":
        return not any(
            task.claim and name in (task.claim.agent, task.claim.profile) for task in queue.active()
        )
    return state(queue, name) == "closed"


def stand_in(queue: Queue, name: str) -> str | None:
    """Who does this agent's work now: itself, the first of its fallbacks that may work, or nobody."""
    tried = set()
    current: str | None = name
    while current and current not in tried:
        if admits(queue, current):
            return current
        tried.add(current)
        current = get(queue, current).fallback_agent
    return None


def configure(queue: Queue, name: str, **limits: Any) -> None:
    given = {key: value for key, value in limits.items() if value is not None}
    if any(not isinstance(value, str) and value <= 0 for value in given.values()):
        raise usage("A breaker's threshold, window and cool-down must be above 0.")
    queue.ledger.breakers[name] = replace(get(queue, name), **given)


def trip(queue: Queue, name: str, reason: str, until: float | None = None) -> None:
    breaker = get(queue, name)
    until = until if until and until > queue.now else queue.now + breaker.cooldown_seconds
    queue.ledger.breakers[name] = replace(
        breaker, open_until=until, reason=one_line(reason), failures=(), outage=None
    )
    queue.log("breaker_opened", actor=name, detail=one_line(reason))


def reset(queue: Queue, name: str) -> None:
    if state(queue, name) != "closed":
        queue.log("breaker_closed", actor=name)
    if name in queue.ledger.breakers:
        queue.ledger.breakers[name] = replace(
            get(queue, name), open_until=None, reason=None, failures=(), outage=None
        )


def record_success(queue: Queue, name: str) -> None:
    # Work that began before the breaker opened is no trial.
    if state(queue, name) != "open":
        reset(queue, name)


def record_failure(queue: Queue, name: str, reason: str, task_id: int | None = None) -> None:
    if state(queue, name) == "open":
        return
    breaker = get(queue, name)
    # A task counts once however often it fails, so that one hopeless task trips nothing.
    recent = [
        (at, other)
        for at, other in breaker.failures
        if at > queue.now - breaker.window_seconds and (other is None or other != task_id)
    ]
    if state(queue, name) == "half-open" or len(recent) + 1 >= breaker.failure_threshold:
        trip(queue, name, reason)
    else:
        queue.ledger.breakers[name] = replace(breaker, failures=(*recent, (queue.now, task_id)))
