"""Taking back a completion: `reopen` leaves the code, and `revert` has taken it out."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import GateRecord
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, steering
from agent_queue.core.tasks.callers import OPERATOR
from agent_queue.core.tasks.transitions import require, require_not_goal, transition


def require_undoable(task: Task, verb: str) -> Task:
    """Return the task, or raise unless it is completed and is no goal."""
    require_not_goal(task)
    return require(task, ("completed",), verb)


def reopen(queue: Queue, task_id: int) -> Task:
    """Queue a completed task again, and leave the code that it landed in place."""
    require_undoable(queue.get(task_id), "reopened")
    _open_again(queue, task_id)
    graph.refuse_cycles(queue, queue.changed, f"agent-queue edit {task_id} --depends-on ...")
    queue.log("reopened", task_id, OPERATOR)
    return steering.add_note(
        queue, task_id, "An earlier try has landed, but a person says that it is not done."
    )


def record_revert(queue: Queue, task_id: int, commit: str) -> None:
    """Hold a task whose work this commit has reverted, and leave a note for its next agent."""
    task = queue.get(task_id)
    if task.status == "completed":
        _open_again(queue, task_id)
    if queue.get(task_id).status == "pending":
        transition(queue, task_id, "held", reason=f"reverted by {commit[:10]}")

    # Its landings go, or its branch would still count as landed.
    for landing in list(queue.ledger.landings.values()):
        if landing.request.task == task_id and not landing.is_open:
            del queue.ledger.landings[landing.id]

    note = f"An earlier try landed as {str(task.commit)[:10]}, and a person reverted it."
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
    done = [task for task in queue.everything() if task.status == "completed" and not task.goal]
    # To depend on a goal is to depend on every task in it.
    built_on = {each.id for each in graph.lineage(queue, queue.get(task_id))}
    found: dict[int, Task] = {}
    while True:
        more = [
            task
            for task in done
            if task.id not in found and task.id != task_id and _needs(queue, task) & built_on
        ]
        if not more:
            return sorted(found.values(), key=lambda task: task.id)
        for task in more:
            found[task.id] = task
            built_on.update(each.id for each in graph.lineage(queue, task))


def _needs(queue: Queue, task: Task) -> set[int]:
    """Return the ids that the task, or any goal above it, depends on."""
    return {other for holder in graph.lineage(queue, task) for other in holder.depends_on}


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
        raise QueueError(
            "cannot_revert", message, f"revert them with git, then: agent-queue reopen {task.id}"
        )
