"""Queues in memory, for tests of the pure core."""

from itertools import count

from agent_queue.core.model.landing import Closed, Landing, LandingRequest, Route
from agent_queue.core.model.ledger import Ledger
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import editing

_tokens = count()


def queue_of(*tasks):
    queue = Queue([], Ledger(), now=1000)
    for number, fields in enumerate(tasks, 1):
        editing.add(queue, **{"title": f"task {number}"} | fields)
    return queue


def claim(queue, agent="a1", **fields):
    return claims.claim(queue, claims.ClaimRequest(agent, f"token-{next(_tokens)}", 60, **fields))


def runner_claim(queue, profile="claude", **fields):
    """Claim the best task as a slot of `run` does."""
    return claim(queue, "run/1", runner="run", profile_for=lambda *_: profile, **fields)


def put_task(queue, task_id, **fields):
    """Give a task these fields directly, whichever moves would have led to them."""
    return queue.put(replace(queue.get(task_id), **fields))


def landing_request(task=None, **fields):
    usual = {"branch": f"work-{task}", "head": "head", "route": Route("main"), "task": task}
    return LandingRequest(**usual | fields)


def put_landing(queue, request, outcome=None, at=None):
    """Record a landing directly. With an outcome, it was closed at that time."""
    queue.ledger.last_landing += 1
    landing = Landing(queue.ledger.last_landing, request, queue.now)
    if outcome is not None:
        landing = replace(landing, state=Closed(outcome, queue.now if at is None else at))
    return queue.put_landing(landing)
