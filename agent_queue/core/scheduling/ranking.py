"""Which tasks can start, in which order, and why the others cannot. `claim` and `plan` both ask here."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.scheduling.file_overlap import FileIndex, files_of
from agent_queue.core.tasks import editing, failures, graph
from agent_queue.core.text import listing


class WaitsForTasks(NamedTuple):
    pass


class WaitsForFile(NamedTuple):
    file: str
    holder: int  # the task that has it


class Survey(NamedTuple):
    ready: list[Task]
    blocked: dict[int, WaitsForTasks | WaitsForFile]


Offered = Callable[[Task], bool]


def survey(queue: Queue, shared_files: Sequence[str], offered: Offered | None = None) -> Survey:
    found = Survey([], {})
    for task, wait in _standings(queue, shared_files, _pending(queue, offered)):
        if wait is None:
            found.ready.append(task)
        else:
            found.blocked[task.id] = wait
    return found


def best_ready(
    queue: Queue, shared_files: Sequence[str], offered: Offered, agent: str
) -> Task | None:
    """It looks no further down the queue than it must."""
    pending, key = _pending(queue, offered), claim_order(queue, agent)
    ranked = sorted(pending, key=key)
    ready: dict[int, bool] = {}
    standings = _standings(queue, shared_files, pending)
    for task in ranked:
        while task.id not in ready:
            other, wait = next(standings)
            ready[other.id] = wait is None
        if ready[task.id]:
            return task
    return None


def _pending(queue: Queue, offered: Offered | None) -> list[Task]:
    tasks = (task for task in queue.tasks.values() if task.status == "pending" and not task.goal)
    return in_order(filter(offered, tasks) if offered else tasks)


def _standings(
    queue: Queue, shared_files: Sequence[str], pending: Sequence[Task]
) -> Iterator[tuple[Task, WaitsForTasks | WaitsForFile | None]]:
    taken = FileIndex(shared_files)
    for task in queue.active():
        taken.add(task.id, files_of(task))
    for task in pending:
        if (task.depends_on or task.parent or task.unknown_dependencies) and graph.unmet(
            queue, task
        ):
            yield task, WaitsForTasks()
        elif files := files_of(task):
            clash = taken.clash(files)
            # Even a blocked task keeps its place in line for its files: they go in queue order.
            taken.add(task.id, files)
            yield task, WaitsForFile(*clash) if clash else None
        else:
            yield task, None


def is_offered(queue: Queue, task: Task, agent: str) -> bool:
    assignee = task.assigned_to
    return assignee is None or assignee == agent or breakers.stand_in(queue, assignee) == agent


def claim_order(queue: Queue, agent: str | None) -> Callable[[Task], tuple[float, ...]]:
    """The sort key of ready tasks for this agent."""
    busy = {tag for task in queue.active() if task.agent != agent for tag in task.tags}
    known = known_tags(queue, agent) if agent else set()

    def key(task: Task) -> tuple[float, ...]:
        return (
            task.assigned_to is None or agent is None,
            failures.is_under_suspicion(task),
            -task.priority_level,
            len(busy.intersection(task.tags)) if busy else 0,
            -len(known.intersection(task.tags)) if known else 0,
            task.position,
        )

    return key


def move_as_shown(queue: Queue, task_id: int, before: int | None, after: int | None) -> Task:
    """Refuses a move that would not change the order of claims."""
    task = editing.reorder(queue, task_id, before, after)
    if before:
        _require_order(queue, task_id, before)
    if after:
        _require_order(queue, after, task_id)
    return task


def _require_order(queue: Queue, first_id: int, second_id: int) -> None:
    """That their places in the queue are what decides between them."""
    first, second, key = queue.get(first_id), queue.get(second_id), claim_order(queue, None)
    if key(first) < key(second):
        return
    why = "another agent is working on one of its tags"
    if failures.is_under_suspicion(first) and not failures.is_under_suspicion(second):
        why = "its agent met a limit or an outage, so others go first"
    elif first.priority_level < second.priority_level:
        why = f"its priority is {first.priority_level}, and that one's is {second.priority_level}"
    message = f"Task {first.id} cannot come before task {second.id}: {why}."
    raise QueueError(
        "illegal_state", message, f"agent-queue priority {first.id} {second.priority_level}"
    )


def known_tags(queue: Queue, agent: str) -> set[str]:
    finished = (
        task for task in queue.tasks.values() if task.agent == agent and task.status == "completed"
    )
    return {tag for task in finished for tag in task.tags}


def why_blocked(queue: Queue, task: Task, found: Survey) -> str | None:
    if task.id not in found.blocked:
        return None
    wait = found.blocked[task.id]
    if isinstance(wait, WaitsForFile):
        return f"waits for {wait.file}, which task {wait.holder} has"
    return "waits for " + listing(
        _describe(queue, dependency) for dependency in graph.unmet(queue, task)
    )


def _describe(queue: Queue, dependency: int | str) -> str:
    other = queue.find(dependency) if isinstance(dependency, int) else None
    if other is None:
        return f"{dependency} (unknown)"
    return (
        f"{other.id} ({other.status})"
        if other.status in ("failed", "held", "cancelled")
        else str(other.id)
    )


def likely_order(queue: Queue, shared_files: Sequence[str]) -> list[Task]:
    """Pending tasks: those that are ready in claim order, then the rest by how much must come before them."""
    found, depths, key = survey(queue, shared_files), graph.depths(queue), claim_order(queue, None)
    blocked = sorted(
        map(queue.get, found.blocked),
        key=lambda task: (depths.get(task.id, len(depths)), key(task)),
    )
    return sorted(found.ready, key=key) + blocked
