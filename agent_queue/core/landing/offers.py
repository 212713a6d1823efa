"""In a shared queue, machines that wait for the merge lock run checks for the one that has it."""

from agent_queue.core.model.check import Result
from agent_queue.core.model.ledger import CheckOffer
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue

PROMISE_SECONDS = 30  # a machine that has not said so again by then is taken to be gone


def volunteer(queue: Queue, clone: str) -> None:
    queue.ledger.volunteers[clone] = queue.now + PROMISE_SECONDS


def retire(queue: Queue, clone: str) -> None:
    queue.ledger.volunteers.pop(clone, None)


def volunteers(queue: Queue, but: str) -> list[str]:
    return [
        clone
        for clone, until in queue.ledger.volunteers.items()
        if until > queue.now and clone != but
    ]


def make(queue: Queue, clone: str, offer: CheckOffer) -> None:
    queue.ledger.check_offers[clone] = offer


def answer(queue: Queue, clone: str, commit: str, result: Result) -> None:
    offer = queue.ledger.check_offers.get(clone)
    if offer and offer.commit == commit:
        queue.ledger.check_offers[clone] = replace(offer, result=result)


def withdraw(queue: Queue, clone: str) -> None:
    queue.ledger.check_offers.pop(clone, None)
