"""The changes of state that a task can go through, and who may make them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError, claim_lost
from agent_queue.core.model import ACTIVE, FINISHED, Setback, Status, Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import graph
from agent_queue.core.text import one_line, tail_of, unique

OPERATOR = "operator"
MAX_RESULT_BYTES = 20_000

_WAY_OUT = {"held": "unhold", "failed": "retry", "cancelled": "retry", "pending": "claim"}


class Caller(NamedTuple):
    """Who asks. With neither a token nor a name, it is the operator."""

    token: str | None = None
    agent: str | None = None


def require(task: Task, allowed: Sequence[Status], verb: str) -> Task:
    if task.status in allowed:
        return task
    hint = f"agent-queue {_WAY_OUT.get(task.status, 'show')} {task.id}"
    raise QueueError("illegal_state", f"Task {task.id} is {task.status}, so it cannot be {verb}.", hint)


def authorise(task: Task, caller: Caller) -> str:
    """The name to log the call under, if the caller may act on the task."""
    if caller == Caller():
        return OPERATOR
    if task.claim is None and task.status != "completed":
        raise claim_lost(task.id, f"it is {task.status}")
    token = task.claim.token if task.claim else task.last_token
    if caller.token not in (None, token) or caller.agent not in (None, task.agent):
        raise claim_lost(task.id, f"{task.agent or 'someone else'} {'holds' if task.claim else 'completed'} it")
    return task.agent or OPERATOR


def leave(queue: Queue, task: Task, status: Status, **fields: Any) -> Task:
    """Move a task to a state without an owner, withdrawing any request to land it."""
    for landing in queue.open_landings():
        if landing.task != task.id:
            continue
        if landing.status == "publishing":
            raise QueueError("busy", f"Task {task.id} is being pushed right now.", "agent-merge status")
        queue.change_landing(landing.id, status="cancelled", finished_at=queue.now)
    fields.setdefault("reason", None)
    held_goals = (goal for goal in graph.lineage(queue, task) if goal.status == "held")
    if task.status in ACTIVE and status == "pending" and (goal := next(held_goals, None)):
        status, fields["reason"] = "held", goal.reason
    agent = task.agent if status in ("completed", "failed") else None
    return queue.change(task.id, status=status, agent=agent, claim=None, touched_files=(), **fields)


def complete(queue: Queue, /, task_id: int, caller: Caller, result: str | None = None, **fields: Any) -> Task:
    task = queue.get(task_id)
    actor = authorise(task, caller)
    if task.status == "completed":
        return queue.change(task_id, result=tail_of(result, MAX_RESULT_BYTES)) if result and not task.result else task
    require(task, ("pending", "held", "failed", *ACTIVE), "completed")
    if any(child.status not in FINISHED and not child.optional for child in graph.descendants(queue, task)):
        message = f"Task {task_id} is a goal, which completes when its children have."
        raise QueueError("illegal_state", message, f"agent-queue show {task_id}")
    if task.claim and not task.claim.runner:
        breakers.record_success(queue, task.claim.agent)
    return finish(queue, task, actor, result, **fields)


def finish(queue: Queue, task: Task, actor: str, result: str | None = None, **fields: Any) -> Task:
    task = leave(
        queue,
        task,
        "completed",
        completed_at=queue.now,
        last_token=task.claim.token if task.claim else None,
        result=tail_of(result, MAX_RESULT_BYTES) if result else task.result,
        setback=None,
        source=task.source and replace(task.source, tick="due"),
        **fields,
    )
    queue.log("completed", task.id, actor, task.commit)
    settle_goal(queue, task.parent)
    return task


def last_line(result: str | None) -> str:
    return (result or "").strip().rpartition("\n")[2]


def declares_no_change(result: str | None) -> bool:
    return last_line(result).lstrip("*` ").startswith("NO CHANGE:")


def is_fulfilled(children: Sequence[Task], landing: Sequence[int] = ()) -> bool:
    """Whether a goal with these children is done, once the tasks in `landing` are."""
    required = [child for child in children if child.status != "cancelled" and not child.optional]
    return bool(required) and all(child.status == "completed" or child.id in landing for child in required)


def settle_goal(queue: Queue, goal_id: int | None) -> None:
    goal = queue.tasks.get(goal_id) if goal_id else None
    if goal and goal.status not in FINISHED and is_fulfilled(queue.children(goal.id)):
        finish(queue, goal, "queue")


def release(queue: Queue, task_id: int, caller: Caller, reason: str | None = None, kind: str = "released") -> Task:
    task = queue.get(task_id)
    actor = authorise(task, caller)
    task = leave(queue, require(task, ACTIVE, "released"), "pending", reason=reason)
    queue.log(kind, task_id, actor, reason)
    return task


def fail(queue: Queue, task_id: int, caller: Caller, reason: str) -> Task:
    task = queue.get(task_id)
    actor = authorise(task, caller)
    require(task, ("pending", *ACTIVE), "failed")
    queue.log("failed", task_id, actor, one_line(reason))
    if task.claim and actor != OPERATOR:
        breakers.record_failure(queue, actor, reason, task_id)
    setback = Setback("reported" if task.claim and actor != OPERATOR else OPERATOR, tail_of(reason), at=queue.now)
    return leave(queue, task, "failed", reason=tail_of(reason), attempts=task.attempts + 1, setback=setback)


def charge(queue: Queue, task_id: int, setback: Setback, reason: str, max_attempts: int) -> Task:
    """Count a failed attempt. A worker keeps its claim to mend the fault; the runner starts a new attempt."""
    task = queue.get(task_id)
    conflicts = (task.setback.conflicts if task.setback else 0) + (setback.kind == "conflict")
    setback = replace(setback, at=queue.now, conflicts=conflicts)
    task = queue.change(task_id, attempts=task.attempts + 1, setback=setback, reason=reason)
    queue.log(setback.kind, task_id, task.agent, reason)
    if task.attempts >= max_attempts:
        queue.log("failed", task_id, task.agent, reason)
        return leave(queue, task, "failed", reason=reason)
    return leave(queue, task, "pending", reason=reason) if task.claim and task.claim.runner else task


def excuse(queue: Queue, task_id: int, setback: Setback, reason: str) -> Task:
    """Note a setback that costs no attempt, because the fault is not the task's."""
    task = queue.get(task_id)
    earlier = task.setback or Setback("")
    times = 1 + (earlier.blameless if earlier.kind == setback.kind else 0)
    setback = replace(setback, at=queue.now, conflicts=earlier.conflicts, blameless=times)
    task = queue.change(task_id, setback=setback, reason=reason)
    queue.log(setback.kind, task_id, task.agent, reason)
    return leave(queue, task, "pending", reason=reason) if task.claim and task.claim.runner else task


def cancel(queue: Queue, task_id: int, caller: Caller | None = None) -> Task:
    task = require(queue.get(task_id), ("pending", "held", "failed", "cancelled", *ACTIVE), "cancelled")
    actor = authorise(task, caller or Caller())
    _move_family(queue, task, ("pending", "held", "failed", *ACTIVE), "cancelled", "cancelled", actor)
    settle_goal(queue, task.parent)
    return queue.get(task_id)


def hide(queue: Queue, task_id: int) -> Task:
    """Cancel a task unless it is done, and leave it out of every list."""
    task = queue.get(task_id) if queue.get(task_id).status == "completed" else cancel(queue, task_id)
    for member in (task, *graph.descendants(queue, task)):
        queue.change(member.id, hidden=True)
    queue.log("deleted", task_id, OPERATOR)
    return queue.get(task_id)


def hold(queue: Queue, task_id: int, actor: str = OPERATOR, reason: str | None = None) -> Task:
    task = require(queue.get(task_id), ("pending", "held"), "held")
    _move_family(queue, task, ("pending", "held"), "held", "held", actor, reason)
    return queue.get(task_id)


def unhold(queue: Queue, task_id: int, actor: str = OPERATOR) -> Task:
    task = require(queue.get(task_id), ("held",), "unheld")
    _move_family(queue, task, ("held",), "pending", "unheld", actor)
    if actor == OPERATOR:
        queue.change(task_id, pinned=unique((*task.pinned, "hold")))
    return queue.get(task_id)


def retry(queue: Queue, task_id: int) -> Task:
    """Revive a task, or a goal's failed children, with a fresh count of attempts. Saved work stays."""
    task = queue.get(task_id)
    if not task.goal:
        require(task, ("failed", "cancelled"), "retried")
    revived: tuple[Status, ...] = ("failed", "cancelled") if task.status == "cancelled" else ("failed",)
    for member in _move_family(queue, task, revived, "pending", "retried", OPERATOR):
        queue.change(member.id, attempts=0, hidden=False)
    reopen_goals_above(queue, task, FINISHED)
    return queue.get(task_id)


def reopen_goals_above(queue: Queue, task: Task, statuses: Sequence[Status] = ("completed",)) -> None:
    for goal in list(graph.lineage(queue, task))[1:]:
        if goal.status in statuses and not task.optional:
            queue.change(goal.id, status="pending", completed_at=None)


def requeue(queue: Queue, task_id: int, caller: Caller) -> Task:
    """Make a task pending, by whichever way leads there from where it is."""
    task = queue.get(task_id)
    if task.status in ACTIVE:
        return release(queue, task_id, caller)
    if task.status == "pending":
        return task
    return unhold(queue, task_id) if task.status == "held" else retry(queue, task_id)


def _move_family(
    queue: Queue, task: Task, sources: Sequence[Status], to: Status, kind: str, actor: str, reason: str | None = None
) -> list[Task]:
    # Optional children are held by their author, and stay so until they are named.
    family = [task, *(each for each in graph.descendants(queue, task) if not (each.optional and kind == "unheld"))]
    moved = [member for member in family if member.status in sources]
    for member in moved:
        leave(queue, member, to, reason=reason, advice=replace(member.advice, held_for=None))
        queue.log(kind, member.id, actor, reason)
    return moved
