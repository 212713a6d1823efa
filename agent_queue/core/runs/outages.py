"""An agent that fails through its model's service costs no attempt. Its profile backs off."""

import logging

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.model.ledger import Outage
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import MetOutage
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.queue import Queue

log = logging.getLogger(__name__)

PAUSES = (2, 10, 30, 60, 120, 300, 600, 600, 900, 900)  # about an hour in all
# An agent that has never answered gets only so many pauses. It is more likely set up wrongly, and
# the user is more likely still there.
PAUSES_AT_THE_START = 3


def is_the_tasks_own(queue: Queue, task: Task, profile: str) -> bool:
    """Return whether a failure that looks like an outage is really this task's fault.

    It is if the task has failed so before, and the model has answered another agent since.
    """
    return (
        isinstance(task.delay, MetOutage)
        and breakers.get(queue, profile).answered_at > task.delay.at
    )


def record(
    queue: Queue, claim: Claim, profile: str, reason: str, was_answered: bool = False
) -> None:
    """Record that the profile's service failed, and pause the profile for longer each time.

    `was_answered` says that the model had answered in this attempt before it failed.
    """
    breaker = breakers.get(queue, profile)
    earlier = breaker.outage
    # Several slots may meet the same outage, which counts once.
    if breakers.state(queue, profile) == "open" or (earlier and claim.started_at < earlier.at):
        if earlier and was_answered:
            outage = replace(earlier, cut_work_short=True)
            queue.ledger.breakers[profile] = replace(breaker, outage=outage)
        return

    outage = Outage(queue.now, queue.now, times=1, cut_work_short=was_answered, clone=claim.clone)
    if earlier:
        outage = replace(
            outage,
            since=earlier.since,
            times=earlier.times + 1,
            cut_work_short=was_answered or earlier.cut_work_short,
        )
    pause = PAUSES[min(outage.times, len(PAUSES)) - 1]
    log.info(
        "Backing off for %d s after failure %d in a row of a model's service", pause, outage.times
    )
    breakers.trip(queue, profile, reason, queue.now + pause)
    queue.ledger.breakers[profile] = replace(breakers.get(queue, profile), outage=outage)


def record_answer(queue: Queue, profile: str, at: float) -> None:
    """Record that the model answered, whatever came of the attempt. That ends an earlier outage."""
    breaker = breakers.get(queue, profile)
    if breaker.outage and at > breaker.outage.at:
        breakers.reset(queue, profile)
    answered_at = max(breaker.answered_at, at)
    queue.ledger.breakers[profile] = replace(breakers.get(queue, profile), answered_at=answered_at)


def record_review(queue: Queue, profile: str) -> None:
    """Record that this profile has given a review, which shows that it works."""
    record_answer(queue, profile, queue.now)
    breakers.record_success(queue, profile)


def why_stop(queue: Queue, run_began: float, clone: str) -> QueueError | None:
    """Return the error that ends this run if an outage has lasted too long, or else None."""
    for name, breaker in queue.ledger.breakers.items():
        outage = breaker.outage
        if outage is None or outage.at < run_began or outage.clone != clone:
            continue

        has_answered = outage.cut_work_short or breaker.answered_at >= run_began
        patience = len(PAUSES) if has_answered else PAUSES_AT_THE_START
        if outage.times <= patience:
            continue
        if _has_working_fallback(queue, name) or _still_works(queue, name, outage):
            continue
        hint = f"see that {name} works by itself; then: agent-queue run"
        return QueueError("agent_unavailable", f"{name} keeps failing: {breaker.reason}", hint)
    return None


def _has_working_fallback(queue: Queue, name: str) -> bool:
    """Return whether the profile has a fallback that is in no outage itself."""
    fallback = breakers.get(queue, name).fallback_agent
    return fallback is not None and breakers.get(queue, fallback).outage is None


def _still_works(queue: Queue, name: str, outage: Outage) -> bool:
    """Return whether one of the profile's agents from before the outage is still working.

    It may yet show that the outage is one task's alone.
    """
    claims = (task.claim for task in queue.active() if task.claim and task.status == "in-progress")
    return any(claim.profile == name and claim.started_at <= outage.since for claim in claims)
