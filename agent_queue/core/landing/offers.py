"""In a shared queue, machines that wait for the merge lock run checks for its holder."""

from agent_queue.core.model.check import Result
from agent_queue.core.model.ledger import CheckOffer
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue

PROMISE_SECONDS = 30  # a machine that has not said so again by then is taken to be gone


def volunteer(queue: Queue, clone: str) -> None:
    """Promise that this clone will run checks for others, for a short while."""
    queue.ledger.volunteers[clone] = queue.now + PROMISE_SECONDS


def retire(queue: Queue, clone: str) -> None:
    """Take back this clone's promise to run checks."""
    queue.ledger.volunteers.pop(clone, None)


def volunteers(queue: Queue, but: str) -> list[str]:
    """Return the clones, but for one, whose promise to run checks still holds."""
    return [
        clone
        for clone, until in queue.ledger.volunteers.items()
        if until > queue.now and clone != but
    ]


def make(queue: Queue, clone: str, offer: CheckOffer) -> None:
    """Ask this clone to run a check."""
    queue.ledger.check_offers[clone] = offer


def answer(queue: Queue, clone: str, commit: str, result: Result) -> None:
    """Store the result of the clone's check, unless its offer has been withdrawn or replaced."""
    offer = queue.ledger.check_offers.get(clone)
    if offer and offer.commit == commit:
        queue.ledger.check_offers[clone] = replace(offer, result=result)


def withdraw(queue: Queue, clone: str) -> None:
    """Take back the check that this clone was asked to run."""
    queue.ledger.check_offers.pop(clone, None)
