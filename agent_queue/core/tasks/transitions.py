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
    if task.status in allowed:
        return task
    hint = f"agent-queue {_WAY_OUT.get(task.status, 'show')} {task.id}"
    raise QueueError(
        "illegal_state", f"Task {task.id} is {task.status}, so it cannot be {verb}.", hint
    )


def require_still(task: Task, shown: str) -> None:
    """A page may have been open since before it moved."""
    if task.status != shown:
        raise QueueError(
            "illegal_state",
            f"Task {task.id} is {task.status} by now, so nothing was changed.",
            "look again",
        )


def require_not_goal(task: Task) -> None:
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
    """A task that would be pending under a held goal is held instead, unless a person has named it."""
    task = queue.get(task_id)
    if status == "pending" and not despite_goals and (goal := holding_goal(queue, task)):
        status, reason, hold = "held", goal.reason, HeldByGoal()
    require(
        task,
        [source for source, targets in LEGAL_MOVES.items() if status in targets],
        f"made {status}",
    )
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
        hold=(hold or HeldByPerson()) if status == "held" else None,
        claim=None,
        agent=task.agent if status in ("completed", "failed") else None,
        completion=(completion or Completion(queue.now)) if status == "completed" else None,
        work=replace(task.work, files=(), unread=False),
    )
    return queue.put(moved)


def restore(queue: Queue, task_id: int, standing: Standing) -> Task:
    # The goal that held it may have been let go meanwhile.
    status = "pending" if standing.hold == HeldByGoal() else standing.status
    return transition(queue, task_id, status, reason=standing.reason, hold=standing.hold)


def holding_goal(queue: Queue, task: Task) -> Task | None:
    return next((goal for goal in graph.ancestors(queue, task) if goal.status == "held"), None)


def _withdraw_landings(queue: Queue, task_id: int) -> None:
    """A task that has lost its owner must not land."""
    for landing in queue.open_landings():
        if landing.request.task != task_id:
            continue
        if isinstance(landing.state, Publishing):
            raise QueueError(
                "busy", f"Task {task_id} is being pushed right now.", "agent-merge status"
            )
        queue.put_landing(
            replace(
                landing, state=Closed(Withdrawn(), queue.now, delivered=not landing.request.awaited)
            )
        )
