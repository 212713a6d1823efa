"""What a failure does to a task: it counts as an attempt, or it is excused."""

import logging

from agent_queue.core import breakers
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import (
    ACTIVE,
    Excused,
    Failure,
    MetOutage,
    SeemedLimited,
)
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.transitions import require, transition
from agent_queue.core.text import one_line, tail_of

log = logging.getLogger(__name__)


def fail(queue: Queue, task_id: int, caller: Caller, reason: str) -> Task:
    """Fail a task on a caller's word. An agent's word also counts against its circuit breaker."""
    task = queue.get(task_id)
    actor = authorise(task, caller)
    require(task, ("pending", *ACTIVE), "failed")
    queue.log("failed", task_id, actor, one_line(reason))

    if task.claim is not None and actor != OPERATOR:
        breakers.record_failure(queue, actor, reason, task_id)
        _record(queue, task, Failure("reported", tail_of(reason)))
        log.info("Task %d fails on its agent's word, which costs an attempt", task_id)
    else:
        _record(queue, task, Failure("operator", tail_of(reason)))
        log.info("Task %d fails on a person's word, so only a person retries it", task_id)
    return transition(queue, task_id, "failed", reason=tail_of(reason))


def count_attempt(
    queue: Queue, task_id: int, failure: Failure, reason: str, max_attempts: int
) -> Task:
    """Charge the task an attempt. Fail it if that was its last, and otherwise hand it back.

    A worker keeps its claim to fix the fault, while the runner starts a new attempt. A person who
    has taken the task over may try as often as they like.
    """
    if queue.get(task_id).takeover:
        queue.log(failure.kind, task_id, OPERATOR, reason)
        log.info("Task %d loses no attempt, since a person has it: %s", task_id, reason)
        return queue.change(task_id, reason=reason)

    task = _record(queue, queue.get(task_id), failure)
    queue.log(failure.kind, task_id, task.agent, reason)
    log.info(
        "Task %d loses attempt %d of %d to a fault of its own (%s): %s",
        task_id,
        task.attempts,
        max_attempts,
        failure.kind,
        reason,
    )
    if task.attempts >= max_attempts:
        queue.log("failed", task_id, task.agent, reason)
        return transition(queue, task_id, "failed", reason=reason)
    return _hand_back(queue, task, reason)


def give_way(queue: Queue, task_id: int, failure: Failure, reason: str) -> Task:
    """Hand a task back, at no cost, for its agent to fit it to work that has landed meanwhile."""
    task = queue.get(task_id)
    if failure.kind == "check_failed":
        failure = replace(failure, kind="clash")
    _record(queue, task, failure)
    task = queue.change(task_id, attempts=task.attempts)  # `_record` has counted one

    queue.log(failure.kind, task_id, task.agent, reason)
    log.info(
        "Task %d loses no attempt, since it conflicts with work that landed meanwhile: %s",
        task_id,
        reason,
    )
    return _hand_back(queue, task, reason)


def _record(queue: Queue, task: Task, failure: Failure) -> Task:
    """Store the failure as the task's last, and count it as an attempt."""
    conflicts = task.failure.conflicts if task.failure else 0
    if failure.kind == "conflict":
        conflicts += 1
    # If a person has failed it, it stays so that only a person retries it.
    if task.status == "failed" and task.failure and task.failure.kind == "operator":
        failure = replace(failure, kind="operator")
    return queue.change(
        task.id,
        attempts=task.attempts + 1,
        failure=replace(failure, at=queue.now, conflicts=conflicts),
        delay=None,
        work=replace(task.work, finished_head=None),
    )


def excuse(queue: Queue, task_id: int, excused: Excused, reason: str) -> Task:
    """Hand a task back at no cost, since the fault is not its own, and count repeats of it."""
    earlier = queue.get(task_id).delay
    if isinstance(earlier, Excused) and earlier.code == excused.code:
        excused = replace(excused, times=earlier.times + 1)
    task = queue.change(task_id, delay=excused)
    queue.log(excused.code, task_id, task.agent, reason)
    log.info(
        "Task %d loses no attempt, since the fault is not its own (%s, %d in a row): %s",
        task_id,
        excused.code,
        excused.times,
        reason,
    )
    return _hand_back(queue, task, reason)


def return_to_gate(queue: Queue, task_id: int, reason: str) -> Task:
    """Hand back, at no cost, a task whose landing has missed tests.

    Whether that is a fault is for a reviewer or a person to say.
    """
    task = queue.get(task_id)
    queue.log("tests_lost", task_id, task.agent, reason)
    log.info("Task %d loses no attempt, but the gate must judge its missing tests", task_id)
    return _hand_back(queue, task, reason)


def _hand_back(queue: Queue, task: Task, reason: str) -> Task:
    """Make a run's task pending again. Any other task stays as it is, and only gets the reason."""
    if task.is_runners:
        return transition(queue, task.id, "pending", reason=reason)
    if task.status == "held":  # it keeps the reason for its hold
        return task
    return queue.change(task.id, reason=reason)


def is_under_suspicion(task: Task) -> bool:
    """Return whether its agent met an outage or a limit that may really be this task's fault."""
    return isinstance(task.delay, MetOutage) or seemed_limited(task)


def seemed_limited(task: Task) -> bool:
    """Return whether the output of the task's last attempt read like a usage limit."""
    if task.delay:
        return isinstance(task.delay, SeemedLimited)
    return task.failure is not None and task.failure.kind == "seemed_limited"


def last_failure(task: Task) -> tuple[str, str] | None:
    """Return the kind and the output of the failure that the next agent should know of, if any."""
    if isinstance(task.delay, Excused) and (task.delay.detail or not task.failure):
        return task.delay.code, task.delay.detail
    if task.failure:
        return task.failure.kind, task.failure.detail
    return None
