"""A circuit breaker, as JSON."""

from agent_queue.core import breakers
from agent_queue.core.queue import Queue
from agent_queue.core.text import format_time
from agent_queue.core.views import Json


def breaker_view(queue: Queue, name: str) -> Json:
    """Return the state and limits of a circuit breaker, with its count of recent failures."""
    breaker = breakers.get(queue, name)
    return {
        "agent_id": name,
        "state": breakers.state(queue, name),
        "failures": sum(at > queue.now - breaker.window_seconds for at, _ in breaker.failures),
        "failure_threshold": breaker.failure_threshold,
        "window_seconds": breaker.window_seconds,
        "cooldown_seconds": breaker.cooldown_seconds,
        "fallback_agent": breaker.fallback_agent,
        "open_until": format_time(breaker.open_until),
        "reason": breaker.reason,
    }
