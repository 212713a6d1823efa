"""What a setback does to a task: it counts as an attempt, or it is excused."""

from agent_queue.core import breakers
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import (
    ACTIVE,
    Excused,
    Failure,
    FailureKind,
    MetOutage,
    SeemedLimited,
)
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.transitions import require, transition
from agent_queue.core.text import one_line, tail_of


def fail(queue: Queue, task_id: int, caller: Caller, reason: str) -> Task:
    """On a caller's word."""
    task = queue.get(task_id)
    actor = authorise(task, caller)
    require(task, ("pending", *ACTIVE), "failed")
    queue.log("failed", task_id, actor, one_line(reason))
    is_agents_word = task.claim is not None and actor != OPERATOR
    if is_agents_word:
        breakers.record_failure(queue, actor, reason, task_id)
    kind: FailureKind = "reported" if is_agents_word else "operator"
    _record(queue, task, Failure(kind, tail_of(reason)))
    return transition(queue, task_id, "failed", reason=tail_of(reason))


def count_attempt(
    queue: Queue, task_id: int, failure: Failure, reason: str, max_attempts: int
) -> Task:
    """A worker keeps its claim to mend the fault; the runner starts a new attempt."""
    task = _record(queue, queue.get(task_id), failure)
    queue.log(failure.kind, task_id, task.agent, reason)
    if task.attempts >= max_attempts:
        queue.log("failed", task_id, task.agent, reason)
        return transition(queue, task_id, "failed", reason=reason)
    return _hand_back(queue, task, reason)


def give_way(queue: Queue, task_id: int, failure: Failure, reason: str) -> Task:
    """Its agent must fit it to work that has landed meanwhile, which is no failed attempt."""
    task = queue.get(task_id)
    failure = replace(failure, kind="clash") if failure.kind == "check_failed" else failure
    _record(queue, task, failure)
    queue.log(failure.kind, task_id, task.agent, reason)
    return _hand_back(queue, queue.change(task_id, attempts=task.attempts), reason)


def _record(queue: Queue, task: Task, failure: Failure) -> Task:
    conflicts = task.failure.conflicts if task.failure else 0
    if failure.kind == "conflict":
        conflicts += 1
    if (
        task.status == "failed" and task.failure and task.failure.kind == "operator"
    ):  # only a person retries it
        failure = replace(failure, kind="operator")
    return queue.change(
        task.id,
        attempts=task.attempts + 1,
        failure=replace(failure, at=queue.now, conflicts=conflicts),
        delay=None,
        work=replace(task.work, finished_head=None),
    )


def excuse(queue: Queue, task_id: int, excused: Excused, reason: str) -> Task:
    """It costs no attempt, because the fault is not the task's."""
    earlier = queue.get(task_id).delay
    if isinstance(earlier, Excused) and earlier.code == excused.code:
        excused = replace(excused, times=earlier.times + 1)
    task = queue.change(task_id, delay=excused)
    queue.log(excused.code, task_id, task.agent, reason)
    return _hand_back(queue, task, reason)


def return_to_gate(queue: Queue, task_id: int, reason: str) -> Task:
    """Its landing has missed tests. Whether that is a fault is for a reviewer or a person to say."""
    task = queue.get(task_id)
    queue.log("tests_lost", task_id, task.agent, reason)
    return _hand_back(queue, task, reason)


def _hand_back(queue: Queue, task: Task, reason: str) -> Task:
    if task.is_runners:
        return transition(queue, task.id, "pending", reason=reason)
    return task if task.status == "held" else queue.change(task.id, reason=reason)


def is_under_suspicion(task: Task) -> bool:
    """Its agent's trouble may be the service's or its own."""
    return isinstance(task.delay, MetOutage) or seemed_limited(task)


def seemed_limited(task: Task) -> bool:
    if task.delay:
        return isinstance(task.delay, SeemedLimited)
    return task.failure is not None and task.failure.kind == "seemed_limited"


def last_failure(task: Task) -> tuple[str, str] | None:
    """What the next agent should know: its kind, and the output that shows it."""
    if isinstance(task.delay, Excused) and (task.delay.detail or not task.failure):
        return task.delay.code, task.delay.detail
    return (task.failure.kind, task.failure.detail) if task.failure else None
