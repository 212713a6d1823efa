"""Circuit breakers: pause an agent or profile that keeps failing, then let one trial through."""

import logging
from typing import Any, Literal

from agent_queue.core.errors import usage
from agent_queue.core.model.ledger import Breaker
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.core.text import one_line

log = logging.getLogger(__name__)


def get(queue: Queue, name: str) -> Breaker:
    """Return the breaker of this agent or profile, or a closed one with the default limits."""
    return queue.ledger.breakers.get(name, Breaker())


def state(queue: Queue, name: str) -> Literal["closed", "open", "half-open"]:
    """Return whether the breaker is closed, open, or half-open because its pause has ended."""
    open_until = get(queue, name).open_until
    if open_until is None:
        return "closed"
    if queue.now < open_until:
        return "open"
    return "half-open"


def admits(queue: Queue, name: str) -> bool:
    """Return whether this agent or profile may take a task. A half-open breaker admits only one."""
    current = state(queue, name)
    if current != "half-open":
        return current == "closed"
    if get(queue, name).outage:  # a try costs nothing, so every slot may make one
        return True
    return not any(
        task.claim and name in (task.claim.agent, task.claim.profile) for task in queue.active()
    )


def stand_in(queue: Queue, name: str) -> str | None:
    """Return who does this agent's work now: itself, its first fallback that may work, or None."""
    tried = set()
    current: str | None = name
    while current and current not in tried:
        if admits(queue, current):
            return current
        tried.add(current)
        current = get(queue, current).fallback_agent
    return None


def configure(queue: Queue, name: str, **limits: Any) -> None:
    """Change those settings of the breaker that are given as something other than None."""
    given = {key: value for key, value in limits.items() if value is not None}
    if any(not isinstance(value, str) and value <= 0 for value in given.values()):
        raise usage("A breaker's threshold, window and cool-down must be above 0.")
    queue.ledger.breakers[name] = replace(get(queue, name), **given)


def trip(queue: Queue, name: str, reason: str, until: float | None = None) -> None:
    """Open the breaker until the given time, or for its cool-down if that is not in the future."""
    breaker = get(queue, name)
    if not until or until <= queue.now:
        until = queue.now + breaker.cooldown_seconds
    reason = one_line(reason)
    queue.ledger.breakers[name] = replace(
        breaker, open_until=until, reason=reason, failures=(), outage=None
    )
    queue.log("breaker_opened", actor=name, detail=reason)
    log.info("Pausing %s for %.0f s: %s", name, until - queue.now, reason)


def reset(queue: Queue, name: str) -> None:
    """Close the breaker, and forget its failures."""
    if state(queue, name) != "closed":
        queue.log("breaker_closed", actor=name)
        log.info("%s is no longer paused", name)
    if name in queue.ledger.breakers:
        queue.ledger.breakers[name] = replace(
            get(queue, name), open_until=None, reason=None, failures=(), outage=None
        )


def record_success(queue: Queue, name: str) -> None:
    """Reset the breaker unless it is open, since work that began before then is no trial."""
    if state(queue, name) != "open":
        reset(queue, name)


def record_failure(queue: Queue, name: str, reason: str, task_id: int | None = None) -> None:
    """Count a failure, and open the breaker if its trial failed or its threshold is reached."""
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
