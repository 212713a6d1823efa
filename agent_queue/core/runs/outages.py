"""An agent that fails through its model's service costs no attempt. Its profile backs off."""

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.model.ledger import Outage
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import MetOutage
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.queue import Queue

PAUSES = (2, 10, 30, 60, 120, 300, 600, 600, 900, 900)  # about an hour in all
PAUSES_AT_THE_START = (
    3  # an agent that has never answered is more likely set up wrongly, and the user still there
)


def is_the_tasks_own(queue: Queue, task: Task, profile: str) -> bool:
    """It fails so again, although the model has answered another agent since its last failure."""
    return (
        isinstance(task.delay, MetOutage)
        and breakers.get(queue, profile).answered_at > task.delay.at
    )


def record(
    queue: Queue, claim: Claim, profile: str, reason: str, was_answered: bool = False
) -> None:
    breaker = breakers.get(queue, profile)
    earlier = breaker.outage
    if breakers.state(queue, profile) == "open" or (earlier and claim.started_at < earlier.at):
        if earlier and was_answered:
            queue.ledger.breakers[profile] = replace(
                breaker, outage=replace(earlier, cut_work_short=True)
            )
        return  # several slots met the same one
    outage = Outage(
        queue.now,
        queue.now,
        1,
        was_answered or bool(earlier and earlier.cut_work_short),
        claim.clone,
    )
    if earlier:
        outage = replace(outage, since=earlier.since, times=earlier.times + 1)
    pause = PAUSES[min(outage.times, len(PAUSES)) - 1]
    breakers.trip(queue, profile, reason, queue.now + pause)
    queue.ledger.breakers[profile] = replace(breakers.get(queue, profile), outage=outage)


def record_answer(queue: Queue, profile: str, at: float) -> None:
    """Whatever came of the attempt."""
    breaker = breakers.get(queue, profile)
    if breaker.outage and at > breaker.outage.at:
        breakers.reset(queue, profile)
    answered_at = max(breaker.answered_at, at)
    queue.ledger.breakers[profile] = replace(breakers.get(queue, profile), answered_at=answered_at)


def record_review(queue: Queue, profile: str) -> None:
    record_answer(queue, profile, queue.now)
    breakers.record_success(queue, profile)


def why_stop(queue: Queue, run_began: float, clone: str) -> QueueError | None:
    for name, breaker in queue.ledger.breakers.items():
        outage = breaker.outage
        if outage is None or outage.at < run_began or outage.clone != clone:
            continue
        patience = (
            len(PAUSES)
            if outage.cut_work_short or breaker.answered_at >= run_began
            else PAUSES_AT_THE_START
        )
        if outage.times > patience and not (
            _has_working_fallback(queue, name) or _still_works(queue, name, outage)
        ):
            hint = f"see that {name} works by itself; then: agent-queue run"
            return QueueError("agent_unavailable", f"{name} keeps failing: {breaker.reason}", hint)
    return None


def _has_working_fallback(queue: Queue, name: str) -> bool:
    fallback = breakers.get(queue, name).fallback_agent
    return fallback is not None and breakers.get(queue, fallback).outage is None


def _still_works(queue: Queue, name: str, outage: Outage) -> bool:
    """An agent from before the outage may yet show that it is one task's alone."""
    claims = (task.claim for task in queue.active() if task.claim and task.status == "in-progress")
    return any(claim.profile == name and claim.started_at <= outage.since for claim in claims)
