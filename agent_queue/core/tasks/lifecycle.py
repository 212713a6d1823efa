"""Releasing, holding, cancelling and reviving a task, with the children that a goal takes along."""

from collections.abc import Sequence

from agent_queue.core.model.status import (
    ACTIVE,
    FINISHED,
    UNFINISHED,
    HeldByGoal,
    HeldByMark,
    HeldByPerson,
    Hold,
    Status,
)
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, needs
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise
from agent_queue.core.tasks.transitions import require, restore, transition
from agent_queue.core.text import unique

_BY_PERSON = HeldByPerson()


def release(
    queue: Queue, task_id: int, caller: Caller, reason: str | None = None, kind: str = "released"
) -> Task:
    task = queue.get(task_id)
    actor = authorise(task, caller)
    require(task, ACTIVE, "released")
    was = next(
        (each.task_was for each in queue.open_landings() if each.request.task == task_id), None
    )
    task = (
        restore(queue, task_id, was)
        if was
        else transition(queue, task_id, "pending", reason=reason)
    )
    queue.log(kind, task_id, actor, reason)
    return task


def cancel(queue: Queue, task_id: int, caller: Caller | None = None) -> Task:
    task = require(queue.get(task_id), (*UNFINISHED, "cancelled"), "cancelled")
    actor = authorise(task, caller or Caller())
    for member in _family(queue, task, UNFINISHED):
        cancel_alone(queue, member.id, actor)
    return queue.get(task_id)


def cancel_alone(queue: Queue, task_id: int, actor: str, reason: str | None = None) -> Task:
    """Its goal may have been waiting for nothing else. Cancel a goal before its children, or it would complete."""
    task = transition(queue, task_id, "cancelled", reason=reason)
    queue.log("cancelled", task_id, actor, reason)
    completion.complete_goal_if_done(queue, task.parent)
    return task


def hide(queue: Queue, task_id: int, caller: Caller) -> Task:
    """Cancel a task unless it is done, and leave it out of every list."""
    actor = authorise(queue.get(task_id), caller)
    task = (
        queue.get(task_id) if queue.get(task_id).status == "completed" else cancel(queue, task_id)
    )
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
    """A person's hold stops the task itself, with its work kept. A goal's children that are under way go on."""
    stoppable: tuple[Status, ...] = (
        ("pending", *ACTIVE) if isinstance(why, HeldByPerson | HeldByMark) else ("pending",)
    )
    task = require(queue.get(task_id), (*stoppable, "held"), "held")
    if task.needs:  # its question must not be lost
        return task
    task = transition(queue, task_id, "held", reason=reason, hold=why)
    queue.log("held", task_id, actor, reason)
    for child in graph.descendants(queue, task):
        if child.status == "pending":
            transition(queue, child.id, "held", reason=reason, hold=HeldByGoal())
            queue.log("held", child.id, actor, reason)
    return task


def unhold(queue: Queue, task_id: int) -> Task:
    """A person's word lifts every hold below it, but for optional children, which stay held until they are named."""
    task = require(queue.get(task_id), ("held",), "unheld")
    for member in _family(queue, task, ("held",)):
        if member.id == task_id or not (member.optional or member.needs):
            transition(queue, member.id, "pending", despite_goals=True)
            queue.log("unheld", member.id, OPERATOR)
    return queue.change(task_id, overrides=unique((*task.overrides, "hold")))


def lift_hold(queue: Queue, task_id: int) -> list[Task]:
    """Its own reason is over. Other reasons to hold it, or its children, stay. Returns those that are pending again."""
    family = _family(queue, queue.get(task_id), ("held",))
    freed = [member for member in family if member.id == task_id or member.hold == HeldByGoal()]
    moved = [transition(queue, member.id, "pending") for member in freed]
    return [member for member in moved if member.status == "pending"]


def retry(queue: Queue, task_id: int) -> Task:
    """Revive a task, or a goal's failed children, with a fresh count of attempts. Saved work stays."""
    task = queue.get(task_id)
    if not task.goal:
        require(task, ("failed", "cancelled"), "retried")
    family = _family(
        queue, task, ("failed", "cancelled") if task.status == "cancelled" else ("failed",)
    )
    for member in family:
        completion.reopen_goals_above(queue, member, FINISHED)
        for child in queue.children(member.id) if member.goal else ():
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
    return unhold(queue, task_id) if task.status == "held" else retry(queue, task_id)


def _family(queue: Queue, task: Task, statuses: Sequence[Status]) -> list[Task]:
    """Goals come before their children."""
    return [
        member for member in (task, *graph.descendants(queue, task)) if member.status in statuses
    ]
