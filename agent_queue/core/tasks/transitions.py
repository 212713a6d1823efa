"""Every change of a task's status goes through `transition`."""

from collections.abc import Sequence

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.landing import Closed, Publishing, Withdrawn
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, HeldByGoal, HeldByPerson, Hold, Standing, Status
from agent_queue.core.model.task import Claim, Completion, Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import graph

LEGAL_MOVES: dict[Status, tuple[Status, ...]] = {
    "pending": ("in-progress", "merging", "held", "failed", "cancelled", "completed"),
    "in-progress": ("pending", "merging", "held", "failed", "cancelled", "completed"),
    "merging": ("pending", "in-progress", "held", "failed", "cancelled", "completed"),
    "held": ("pending", "merging", "held", "failed", "cancelled", "completed"),
    "failed": ("pending", "merging", "held", "failed", "cancelled", "completed"),
    "cancelled": ("pending", "held", "failed"),  # it is retried, or its box comes back
    "completed": ("pending", "held"),  # it is reopened, or it is a goal whose child is
}
_WAY_OUT = {"held": "unhold", "failed": "retry", "cancelled": "retry", "pending": "claim"}


def require(task: Task, allowed: Sequence[Status], verb: str) -> Task:
    """Return the task if it has an allowed status, or raise with the command that moves it on."""
    if task.status in allowed:
        return task
    hint = f"agent-queue {_WAY_OUT.get(task.status, 'show')} {task.id}"
    raise QueueError(
        "illegal_state", f"Task {task.id} is {task.status}, so it cannot be {verb}.", hint
    )


def require_still(task: Task, shown: str) -> None:
    """Raise unless the task still has the status that a page showed, which may be long ago."""
    if task.status != shown:
        raise QueueError(
            "illegal_state",
            f"Task {task.id} is {task.status} by now, so nothing was changed.",
            "look again",
        )


def require_not_goal(task: Task) -> None:
    """Raise a usage error if the task is a goal."""
    if task.goal:
        raise usage(
            f"Task {task.id} is a goal. Name one of its tasks.", f"agent-queue show {task.id}"
        )


def transition(
    queue: Queue,
    task_id: int,
    status: Status,
    *,
    reason: str | None = None,
    hold: Hold | None = None,
    claim: Claim | None = None,
    completion: Completion | None = None,
    despite_goals: bool = False,
) -> Task:
    """Move a task to a status, and set or clear the fields that go with that status.

    A task that would be pending under a held goal is held instead, unless `despite_goals` says that
    a person has named it. A task that is no longer active loses its claim and its open landings.
    """
    task = queue.get(task_id)
    if status == "pending" and not despite_goals:
        goal = holding_goal(queue, task)
        if goal:
            status = "held"
            reason = goal.reason
            hold = HeldByGoal()
    sources = [source for source, targets in LEGAL_MOVES.items() if status in targets]
    require(task, sources, f"made {status}")

    if status != task.status:
        task = replace(task, moved_at=queue.now)
    if task.proposal:
        task = replace(task, proposal=replace(task.proposal, waits=False))
    if status in ACTIVE:
        claim = claim or task.claim
        agent = claim.agent if claim else None
        return queue.put(
            replace(task, status=status, reason=reason, hold=None, claim=claim, agent=agent)
        )

    _withdraw_landings(queue, task_id)
    moved = replace(
        task,
        status=status,
        reason=reason,
        hold=None,
        claim=None,
        agent=None,
        completion=None,
        work=replace(task.work, files=(), unread=False),
    )
    if status == "held":
        moved = replace(moved, hold=hold or HeldByPerson())
    elif status == "failed":
        moved = replace(moved, agent=task.agent)
    elif status == "completed":
        moved = replace(moved, agent=task.agent, completion=completion or Completion(queue.now))
    return queue.put(moved)


def restore(queue: Queue, task_id: int, standing: Standing) -> Task:
    """Put a task back to a status that was remembered for it."""
    status = standing.status
    if standing.hold == HeldByGoal():  # the goal that held it may have been let go meanwhile
        status = "pending"
    return transition(queue, task_id, status, reason=standing.reason, hold=standing.hold)


def end_claim(queue: Queue, task_id: int, reason: str | None) -> Task:
    """Make a claimed task pending, or put it back in the inbox if a person took it from there."""
    takeover = queue.get(task_id).takeover
    if takeover is None:
        return transition(queue, task_id, "pending", reason=reason)
    task = restore(queue, task_id, takeover.standing)
    return queue.put(replace(task, agent=takeover.agent))


def holding_goal(queue: Queue, task: Task) -> Task | None:
    """Return the nearest goal above the task that is held, or None."""
    for goal in graph.ancestors(queue, task):
        if goal.status == "held":
            return goal
    return None


def _withdraw_landings(queue: Queue, task_id: int) -> None:
    """Withdraw the task's open landings, since a task that has lost its owner must not land."""
    for landing in queue.open_landings():
        if landing.request.task != task_id:
            continue
        if isinstance(landing.state, Publishing):
            raise QueueError(
                "busy", f"Task {task_id} is being pushed right now.", "agent-merge status"
            )
        closed = Closed(Withdrawn(), queue.now, delivered=not landing.request.awaited)
        queue.put_landing(replace(landing, state=closed))
