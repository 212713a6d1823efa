"""Taking back a completion: `reopen` leaves the code, and `revert` has taken it out."""

from collections.abc import Collection, Sequence

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import GateRecord, Merged
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE, HeldForRevert
from agent_queue.core.model.task import Landed, Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, lifecycle, steering
from agent_queue.core.tasks.callers import OPERATOR, Caller
from agent_queue.core.tasks.transitions import require, require_not_goal, transition


def require_undoable(task: Task, verb: str) -> Task:
    """Return the task, or raise unless it is completed and is no goal."""
    require_not_goal(task)
    return require(task, ("completed",), verb)


def all_landed(queue: Queue, task: Task) -> tuple[Landed, ...]:
    """Return each change that the task has landed and that is not reverted, oldest first."""
    if not (task.completion and task.commit):
        return task.landed_before
    if task.proposal and task.proposal.commit:
        return (*task.landed_before, Landed(task.commit, task.proposal.base, task.proposal.commit))

    # A task that was completed by hand knows only where its work began.
    base = task.completion.base
    for landing in queue.ledger.landings.values():
        if isinstance(landing.outcome, Merged) and landing.outcome.commit == task.commit:
            base = landing.outcome.base or base
    return (*task.landed_before, Landed(task.commit, base, task.commit))


def reopen(queue: Queue, task_id: int, gone: Collection[Landed] = ()) -> Task:
    """Queue a completed task again. What it landed stays, unless a person has made that `gone`."""
    task = require_undoable(queue.get(task_id), "reopened")
    _require_no_revert(queue, task_id)
    landed = tuple(each for each in all_landed(queue, task) if each not in gone)
    _open_again(queue, task_id)
    queue.change(task_id, landed_before=landed)
    graph.refuse_cycles(queue, queue.changed, f"agent-queue edit {task_id} --depends-on ...")
    queue.log("reopened", task_id, OPERATOR)
    return steering.add_note(
        queue, task_id, "An earlier try has landed, but a person says that it is not done."
    )


def begin_revert(queue: Queue, task_id: int, undone: Sequence[Landed]) -> None:
    """Hold what must wait for a revert of these changes, or raise if they are no longer all."""
    landed = all_landed(queue, queue.get(task_id))
    is_same = [each.commit for each in landed] == [each.commit for each in undone]
    if steering.is_being_pushed(queue, task_id) or not is_same:
        message = f"Task {task_id} is landing more work, which this revert would leave."
        raise QueueError("busy", message, f"agent-queue revert {task_id}")
    hold_for_revert(queue, task_id)


def hold_for_revert(queue: Queue, task_id: int) -> None:
    """Hold what would otherwise land without the task while it is reverted.

    That includes the task itself, if it has been reopened. One that a person has taken over goes
    back to the inbox, since the end of a hold would give it to an agent unanswered.
    """
    for task in [queue.get(task_id), *to_hold(queue, task_id)]:
        if not _can_be_held(queue, task):
            continue
        if task.takeover:
            lifecycle.release(queue, task.id, Caller(), f"task {task_id} is being reverted")
        else:
            held = completion.hold_for(queue, task.id, task_id)
            queue.log("held", task.id, OPERATOR, held.reason)


def _can_be_held(queue: Queue, task: Task) -> bool:
    return task.status in ("pending", *ACTIVE) and not steering.is_being_pushed(queue, task.id)


def being_reverted(queue: Queue) -> set[int]:
    """Return the tasks whose reverts are in the merge queue, or in a pull request."""
    found = {each.request.reverts for each in queue.open_landings() if each.request.reverts}
    return found.union(*(pull.reverts for pull in queue.ledger.pulls.values() if pull.is_live))


def _require_no_revert(queue: Queue, task_id: int) -> None:
    """Raise if a revert of the task is under way. It would leave whatever the task lands next."""
    if task_id in being_reverted(queue):
        message = f"Task {task_id} is being reverted."
        raise QueueError("illegal_state", message, f"agent-queue revert {task_id}")


def is_reverted(task: Task) -> bool:
    """Return whether a revert has taken the task's work out, and it is still held for that."""
    return task.hold == HeldForRevert(task.id) and not task.landed_before


def require_foundation(queue: Queue, task: Task) -> None:
    """Raise if, because of a revert, the task would land without what it was built on."""
    _require_no_revert(queue, task.id)
    if reverted := graph.reverted_dependencies(queue, task):
        message = f"Task {task.id} depends on task {reverted[0]}, which was reverted."
        raise QueueError("dependency_reverted", message, f"agent-queue unhold {reverted[0]}")
    if task.claim:  # A revert holds what is claimed, so a person has let this one go on.
        return

    for other in being_reverted(queue):
        if any(each.id == task.id for each in graph.all_dependants(queue, other)):
            message = f"Task {task.id} depends on task {other}, which is being reverted."
            raise QueueError("dependency_reverted", message, "agent-merge status")


def record_revert(queue: Queue, task_id: int, commit: str) -> None:
    """Hold a task whose work this commit has reverted, and leave a note for its next agent."""
    task = queue.get(task_id)
    landed = ", ".join(each.commit[:10] for each in all_landed(queue, task))
    if task.status == "completed":
        _open_again(queue, task_id)
    hold_for_revert(queue, task_id)

    # A question still stands. Work that awaited approval is only a part now, and needs an agent.
    task = queue.change(task_id, gate=replace(queue.get(task_id).gate, offer=None, approved=None))
    if task.status == "held" and (not task.needs or task.needs.kind == "approval"):
        reason = f"reverted by {commit[:10]}"
        transition(queue, task_id, "held", reason=reason, hold=HeldForRevert(task_id))
    queue.change(task_id, landed_before=(), reverted_by=commit)

    # Its landings go, or its branch would still count as landed.
    for landing in list(queue.ledger.landings.values()):
        if landing.request.task == task_id and not landing.is_open:
            del queue.ledger.landings[landing.id]

    note = f"An earlier try landed as {landed}, and a person reverted it."
    steering.add_note(queue, task_id, note)
    queue.log("reverted", task_id, OPERATOR, commit)


def _open_again(queue: Queue, task_id: int) -> None:
    """Make a completed task pending as if it were new, and reopen the goals above it."""
    task = queue.recall(task_id)
    completion.reopen_goals_above(queue, task, ("completed",))
    transition(queue, task_id, "pending")
    queue.change(task_id, work=Work(), gate=GateRecord(), attempts=0, hidden=False, proposal=None)
    if task.source:
        queue.change(task_id, source=replace(task.source, tick=None, unticked=True))


def to_untick(queue: Queue, task_id: int) -> list[Task]:
    """Return those of the task and its goals whose boxes must lose their ticks."""
    return [
        task
        for task in graph.lineage(queue, queue.get(task_id))
        if task.source and task.source.unticked
    ]


def landed_dependants(queue: Queue, task_id: int) -> list[Task]:
    """Return the completed tasks that were built on this one, directly or not."""
    return [task for task in graph.all_dependants(queue, task_id) if task.status == "completed"]


def to_revert_first(queue: Queue, task_id: int) -> Task | None:
    """Return a task whose landed work was built on this one, and on which no other's was."""
    later = [task for task in graph.all_dependants(queue, task_id) if all_landed(queue, task)]
    for task in reversed(later):
        if not any(all_landed(queue, each) for each in graph.all_dependants(queue, task.id)):
            return task
    return None


def to_hold(queue: Queue, task_id: int) -> list[Task]:
    """Return the tasks that depend on this one, directly or not, and cannot land without it."""
    return [
        task
        for task in graph.all_dependants(queue, task_id)
        if _can_be_held(queue, task) or task.needs or task.hold == HeldForRevert(task_id)
    ]


def require_alone(queue: Queue, task: Task, commits: set[str]) -> None:
    """Raise if the commits that are to be reverted include another task's.

    A task that was completed by hand knows only where its work began, and others may have landed
    since.
    """
    others = [
        each.id for each in queue.everything() if each.id != task.id and each.commit in commits
    ]
    if others:
        message = f"The commits of task {task.id} cannot be told from those of task {others[0]}."
        hint = f"revert them with git, then: {way_to_queue_again(task)}"
        raise QueueError("cannot_revert", message, hint)


def way_to_queue_again(task: Task) -> str:
    """Return the next command for a task that cannot be reverted, and may be open already."""
    if task.status == "completed":
        return f"agent-queue reopen {task.id}"
    return f"agent-queue show {task.id}"
