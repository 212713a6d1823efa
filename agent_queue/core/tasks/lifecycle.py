"""Releasing, holding, cancelling and reviving a task, with the children of a goal."""

import logging
from collections.abc import Sequence

from agent_queue.core.model.status import (
    ACTIVE,
    FINISHED,
    UNFINISHED,
    HeldByGoal,
    HeldByMark,
    HeldByPerson,
    Hold,
    Standing,
    Status,
)
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, needs
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.transitions import end_claim, require, restore, transition
from agent_queue.core.text import unique

log = logging.getLogger(__name__)

_BY_PERSON = HeldByPerson()


def release(
    queue: Queue,
    task_id: int,
    caller: Caller,
    reason: str | None = None,
    kind: str = "released",
) -> Task:
    """Give up an active task at no cost, and record that as an event of this kind.

    It becomes pending, unless it was taken over from the inbox or was being landed without a
    claim. Then it goes back to where it stood before.
    """
    task = queue.get(task_id)
    actor = authorise(task, caller)
    require(task, ACTIVE, "released")
    alive_at = task.silent_since(queue.now) if actor == OPERATOR else None

    if earlier := _standing_before_landing(queue, task_id):
        task = restore(queue, task_id, earlier)
    else:
        task = end_claim(queue, task_id, reason)
    queue.log(kind, task_id, actor, reason, alive_at)
    return task


def _standing_before_landing(queue: Queue, task_id: int) -> Standing | None:
    """Return where the task stood before its open landing, if that was asked without a claim."""
    for landing in queue.open_landings():
        if landing.request.task == task_id:
            return landing.task_was
    return None


def cancel(queue: Queue, task_id: int, caller: Caller | None = None) -> Task:
    """Cancel a task, and every unfinished task below it."""
    task = require(queue.get(task_id), (*UNFINISHED, "cancelled"), "cancelled")
    actor = authorise(task, caller or Caller())
    for member in _family(queue, task, UNFINISHED):
        cancel_alone(queue, member.id, actor)
    return queue.get(task_id)


def cancel_alone(queue: Queue, task_id: int, actor: str, reason: str | None = None) -> Task:
    """Cancel one task, and complete its goal if that was waiting for nothing else.

    Cancel a goal before its children, or it would complete.
    """
    alive_at = queue.get(task_id).silent_since(queue.now)
    task = transition(queue, task_id, "cancelled", reason=reason)
    queue.log("cancelled", task_id, actor, reason, alive_at)
    completion.complete_goal_if_done(queue, task.parent)
    return task


def hide(queue: Queue, task_id: int, caller: Caller) -> Task:
    """Cancel a task unless it is done, and leave it out of every list."""
    task = queue.get(task_id)
    actor = authorise(task, caller)
    if task.status != "completed":
        task = cancel(queue, task_id)
    for member in (task, *graph.descendants(queue, task)):
        queue.change(member.id, hidden=True)
    queue.log("deleted", task_id, actor)
    return queue.get(task_id)


def hold(
    queue: Queue,
    task_id: int,
    why: Hold = _BY_PERSON,
    actor: str = OPERATOR,
    reason: str | None = None,
) -> Task:
    """Hold a task, and the pending tasks below it.

    A hold by a person or by a mark in the list also stops the task itself if it is under way, with
    its work kept. A goal's children that are under way go on.
    """
    allowed: list[Status] = ["pending", "held"]
    if isinstance(why, HeldByPerson | HeldByMark):
        allowed += ACTIVE
    task = require(queue.get(task_id), allowed, "held")
    if task.takeover and task.takeover.standing.hold:
        task = release(queue, task_id, Caller())
    if task.needs:  # its question must not be lost
        return task

    alive_at = queue.get(task_id).silent_since(queue.now)
    task = transition(queue, task_id, "held", reason=reason, hold=why)
    queue.log("held", task_id, actor, reason, alive_at)
    if actor == OPERATOR:
        log.info("Task %d is held, with any pending tasks below it, on a person's word", task_id)
    for child in graph.descendants(queue, task):
        if child.status == "pending":
            transition(queue, child.id, "held", reason=reason, hold=HeldByGoal())
            queue.log("held", child.id, actor, reason)
    return task


def unhold(queue: Queue, task_id: int) -> Task:
    """Lift a task's hold on a person's word, and every hold below it.

    Children that are optional or wait in the inbox stay held until they are named.
    """
    task = require(queue.get(task_id), ("held",), "unheld")
    for member in _family(queue, task, ("held",)):
        if member.id == task_id or not (member.optional or member.needs):
            transition(queue, member.id, "pending", despite_goals=True)
            queue.log("unheld", member.id, OPERATOR)
    return queue.change(task_id, overrides=unique((*task.overrides, "hold")))


def lift_hold(queue: Queue, task_id: int) -> list[Task]:
    """End a hold whose reason is over, and return the tasks that are pending again.

    Other reasons to hold the task, or its children, stay.
    """
    family = _family(queue, queue.get(task_id), ("held",))
    freed = [member for member in family if member.id == task_id or member.hold == HeldByGoal()]
    moved = [transition(queue, member.id, "pending") for member in freed]
    return [member for member in moved if member.status == "pending"]


def retry(queue: Queue, task_id: int) -> Task:
    """Revive a task, or a goal's failed children, with a fresh count of attempts.

    Saved work stays.
    """
    task = queue.get(task_id)
    if not task.goal:
        require(task, ("failed", "cancelled"), "retried")
    revived: list[Status] = ["failed"]
    if task.status == "cancelled":
        revived.append("cancelled")

    for member in _family(queue, task, revived):
        completion.reopen_goals_above(queue, member, FINISHED)
        if member.goal:
            for child in queue.children(member.id):
                queue.recall(child.id)
        transition(queue, member.id, "pending")
        queue.change(member.id, attempts=0, hidden=False)
        queue.log("retried", member.id, OPERATOR)

    # Its links may have been edited while it counted for nothing.
    graph.refuse_cycles(queue, queue.changed, f"agent-queue edit {task_id} --depends-on ...")
    return queue.get(task_id)


def requeue(queue: Queue, task_id: int, caller: Caller) -> Task:
    """Make a task pending, by whichever way leads there from where it is."""
    task = queue.get(task_id)
    if task.status in ACTIVE:
        return release(queue, task_id, caller)
    needs.require_settled(task)
    if task.status in ("held", "cancelled"):  # a former owner cannot undo a person's decision
        authorise(task, caller)
    if task.status == "pending":
        return task
    if task.status == "held":
        return unhold(queue, task_id)
    return retry(queue, task_id)


def _family(queue: Queue, task: Task, statuses: Sequence[Status]) -> list[Task]:
    """Return the task and those below it that have one of these statuses, goals before children."""
    return [
        member for member in (task, *graph.descendants(queue, task)) if member.status in statuses
    ]
