"""Queues in memory, for tests of the pure core."""

from itertools import count

from agent_queue.core.model.ledger import Ledger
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
