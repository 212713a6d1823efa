"""Completing a task, and the goals that complete with it."""

from collections.abc import Sequence

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, FINISHED, UNFINISHED, HeldForRevert, Status
from agent_queue.core.model.task import Completion, Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing, graph
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.transitions import require, transition
from agent_queue.core.text import tail_of

MAX_RESULT_BYTES = 20_000


def complete(
    queue: Queue,
    task_id: int,
    caller: Caller,
    result: str | None = None,
    branch: str | None = None,
    commit: str | None = None,
) -> Task:
    """Complete a task on a caller's word. If it is completed already, only add a missing result.

    Whether its work has landed is not checked here, but in `landed_before_complete.py`.
    """
    task = queue.get(task_id)
    actor = authorise(task, caller)
    if task.status == "completed":
        if result and not task.result:
            return queue.change(task_id, result=tail_of(result, MAX_RESULT_BYTES))
        return task

    require(task, UNFINISHED, "completed")
    require_children_done(queue, task)
    if branch:
        queue.change(task_id, work=replace(task.work, branch=branch))
    completion = Completion(queue.now, commit=commit, base=task.work.base)
    return finish(queue, task_id, actor, result, completion)


def require_children_done(queue: Queue, task: Task) -> None:
    """Raise if the task is a goal with an unfinished task below it that is not optional."""
    if any(
        child.status not in FINISHED and not child.optional
        for child in graph.descendants(queue, task)
    ):
        message = f"Task {task.id} is a goal, which completes when its children have."
        raise QueueError("illegal_state", message, f"agent-queue show {task.id}")


def finish(
    queue: Queue,
    task_id: int,
    actor: str,
    result: str | None = None,
    completion: Completion | None = None,
) -> Task:
    """Mark a task completed and due a tick, and complete the goals that are then done."""
    task = queue.get(task_id)
    if task.claim and not task.is_runners:
        breakers.record_success(queue, task.claim.agent)

    if task.status not in ACTIVE and not task.goal and not (completion and completion.commit):
        # It is marked as done by hand, so what its last agent said does not describe that.
        queue.change(task_id, result=None)

    earlier = closing.unless_it_asks(queue.get(task_id).result)
    token = task.claim.token if task.claim else None
    completion = replace(completion or Completion(queue.now), token=token)
    task = transition(queue, task_id, "completed", completion=completion)
    task = queue.change(
        task_id,
        result=tail_of(result, MAX_RESULT_BYTES) if result else earlier,
        failure=None,
        delay=None,
        begun_with=None,
        work=replace(task.work, finished_head=None, first_base=None),
        source=task.source and replace(task.source, tick="due", unticked=False),
    )
    queue.log("completed", task_id, actor, task.commit)
    complete_goal_if_done(queue, task.parent)
    if task.reverted_by:
        release_held_for(queue, task_id)
    return task


def hold_for(queue: Queue, task_id: int, reverted: int) -> Task:
    """Hold a task until the reverted one, which may be itself, has landed again."""
    reason = f"task {reverted}, on which it depends, is reverted"
    if task_id == reverted:
        reason = "it is being reverted"
    return transition(queue, task_id, "held", reason=reason, hold=HeldForRevert(reverted))


def release_held_for(queue: Queue, task_id: int) -> None:
    """Let go of the tasks that were held for this one's revert, which failed or is made good.

    One that also needs another reverted task is held for that one instead.
    """
    others = filter(graph.is_taken_out, queue.tasks.values())
    still_needed = {
        dependant.id: other.id
        for other in others
        if other.id != task_id and other.status != "cancelled"
        for dependant in graph.all_dependants(queue, other.id)
    }
    for task in list(queue.tasks.values()):
        if task.hold != HeldForRevert(task_id):
            continue
        if needed := still_needed.get(task.id):
            hold_for(queue, task.id, needed)
        else:
            transition(queue, task.id, "pending")
            queue.log("unheld", task.id, "queue")


def is_fulfilled(children: Sequence[Task], landing: Sequence[int] = ()) -> bool:
    """Return whether a goal with these children is done, once the tasks in `landing` are."""
    required = [child for child in children if child.status != "cancelled" and not child.optional]
    return bool(required) and all(
        child.status == "completed" or child.id in landing for child in required
    )


def complete_goal_if_done(queue: Queue, goal_id: int | None) -> None:
    """Complete the goal, if there is one and all the children that it requires have completed."""
    if not goal_id:
        return
    goal = queue.tasks.get(goal_id)
    if goal and goal.status not in FINISHED and is_fulfilled(queue.children(goal.id)):
        finish(queue, goal.id, "queue")


def completed_by(queue: Queue, task_id: int, landing_first: Sequence[int]) -> list[Task]:
    """Return the task, and the goals that complete when it lands behind `landing_first`."""
    done = [queue.get(task_id)]
    for goal in graph.ancestors(queue, done[0]):
        if not is_fulfilled(queue.children(goal.id), [*landing_first, *(task.id for task in done)]):
            break
        done.append(goal)
    return done


def reopen_goals_above(queue: Queue, task: Task, statuses: Sequence[Status]) -> None:
    """Make the goals above a revived task pending again, if they have one of these statuses."""
    if task.optional:
        return
    for goal in reversed(graph.ancestors(queue, task)):
        if goal.status not in statuses:
            continue
        # An open goal's children are never in the archive.
        for child in queue.children(goal.id):
            queue.recall(child.id)
        transition(queue, goal.id, "pending")
        # Otherwise our own tick would complete it again.
        if goal.source and goal.status == "completed":
            queue.change(goal.id, source=replace(goal.source, tick=None, unticked=True))
