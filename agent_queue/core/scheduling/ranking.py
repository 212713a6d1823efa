"""Which tasks can start, in which order, and why the others cannot.

`claim` and `plan` both ask here.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.scheduling.file_overlap import FileIndex, files_of
from agent_queue.core.tasks import editing, failures, graph
from agent_queue.core.text import listing

log = logging.getLogger(__name__)


class WaitsForTasks(NamedTuple):
    """The task has a dependency that cannot be built on yet."""


class WaitsForFile(NamedTuple):
    """The task needs a file that an active or an earlier task has."""

    file: str
    holder: int  # the task that has it


class Survey(NamedTuple):
    """A survey lists the pending tasks that can start, and what each of the others waits for."""

    ready: list[Task]
    blocked: dict[int, WaitsForTasks | WaitsForFile]


Offered = Callable[[Task], bool]


def survey(queue: Queue, shared_files: Sequence[str], offered: Offered | None = None) -> Survey:
    """Sort the pending tasks, or only the offered ones, into those that are ready and blocked."""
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
    """Return the ready task that comes first in this agent's claim order, and log why.

    It looks no further down the queue than it must.
    """
    pending = _pending(queue, offered)
    ranked = sorted(pending, key=claim_order(queue, agent))
    waits: dict[int, WaitsForTasks | WaitsForFile | None] = {}
    standings = _standings(queue, shared_files, pending)
    for task in ranked:
        while task.id not in waits:
            other, wait = next(standings)
            waits[other.id] = wait
        if waits[task.id] is None:
            _log_choice(task, ranked, waits[ranked[0].id])
            return task

    for_files = sum(isinstance(wait, WaitsForFile) for wait in waits.values())
    _log_no_choice(queue.ledger.last_event, len(ranked), for_files)
    return None


def _log_choice(
    task: Task, ranked: Sequence[Task], wait_of_first: WaitsForTasks | WaitsForFile | None
) -> None:
    """Log the task that a claim takes, and why not the one that ranks first.

    It passes only numbers, since a string would make the log load the secret scanner.
    """
    first = ranked[0]
    if isinstance(wait_of_first, WaitsForFile):
        log.info(
            "Task %d ranks first, but waits for a file that task %d has",
            first.id,
            wait_of_first.holder,
        )
    elif wait_of_first is not None:
        log.info("Task %d ranks first, but waits for its dependencies", first.id)
    log.info(
        "A claim takes task %d (priority %d, position %g, assigned: %s), the first that is ready "
        "of %d on offer, ranked by assignment, recent outage, priority, tags and position",
        task.id,
        task.priority_level,
        task.position,
        task.assigned_to is not None,
        len(ranked),
    )


@lru_cache(maxsize=16)
def _log_no_choice(last_event: int, on_offer: int, waiting_for_files: int) -> None:
    """Log why a claim found no task.

    A waiting claim asks again and again, so the cache lets only a new answer through.
    """
    log.info(
        "A claim finds no task, as of event %d: of the %d pending tasks on offer to its agent, "
        "%d wait for dependencies and %d for files",
        last_event,
        on_offer,
        on_offer - waiting_for_files,
        waiting_for_files,
    )


def _pending(queue: Queue, offered: Offered | None) -> list[Task]:
    """Return the pending tasks that are no goals, or only the offered ones, in queue order."""
    tasks = (task for task in queue.tasks.values() if task.status == "pending" and not task.goal)
    return in_order(filter(offered, tasks) if offered else tasks)


def _standings(
    queue: Queue, shared_files: Sequence[str], pending: Sequence[Task]
) -> Iterator[tuple[Task, WaitsForTasks | WaitsForFile | None]]:
    """Yield each pending task with what it waits for, or with None if it is ready."""
    taken = FileIndex(shared_files)
    for task in queue.active():
        taken.add(task.id, files_of(task))
    for task in pending:
        may_wait = task.depends_on or task.parent or task.unknown_dependencies
        if may_wait and graph.unmet(queue, task):
            yield task, WaitsForTasks()
        elif files := files_of(task):
            clash = taken.clash(files)
            # Even a blocked task keeps its place in line for its files: they go in queue order.
            taken.add(task.id, files)
            yield task, WaitsForFile(*clash) if clash else None
        else:
            yield task, None


def is_offered(queue: Queue, task: Task, agent: str) -> bool:
    """Return whether the task is anybody's, this agent's, or that of an agent it stands in for."""
    assignee = task.assigned_to
    return assignee is None or assignee == agent or breakers.stand_in(queue, assignee) == agent


def claim_order(queue: Queue, agent: str | None) -> Callable[[Task], tuple[float, ...]]:
    """Return the sort key that ranks ready tasks for this agent, or for any agent.

    First come its assigned tasks, then those that met no outage or limit, then high priorities.
    Among equals it prefers tags that no other agent is working on, then tags that it has finished
    tasks of, and last the order of the queue.
    """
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
    """Move a task before or after another, and refuse if claims would not follow that order."""
    task = editing.reorder(queue, task_id, before, after)
    if before:
        _require_order(queue, task_id, before)
    if after:
        _require_order(queue, after, task_id)
    return task


def _require_order(queue: Queue, first_id: int, second_id: int) -> None:
    """Raise, with the reason, unless the first task would be claimed before the second."""
    first = queue.get(first_id)
    second = queue.get(second_id)
    key = claim_order(queue, None)
    if key(first) < key(second):
        return

    if failures.is_under_suspicion(first) and not failures.is_under_suspicion(second):
        why = "its agent met a limit or an outage, so others go first"
    elif first.priority_level < second.priority_level:
        why = f"its priority is {first.priority_level}, and that one's is {second.priority_level}"
    else:
        why = "another agent is working on one of its tags"
    message = f"Task {first.id} cannot come before task {second.id}: {why}."
    hint = f"agent-queue priority {first.id} {second.priority_level}"
    raise QueueError("illegal_state", message, hint)


def known_tags(queue: Queue, agent: str) -> set[str]:
    """Return the tags of the tasks that this agent has completed."""
    finished = (
        task for task in queue.tasks.values() if task.agent == agent and task.status == "completed"
    )
    return {tag for task in finished for tag in task.tags}


def why_blocked(queue: Queue, task: Task, found: Survey) -> str | None:
    """Return in words what the task waits for, or None if the survey did not find it blocked."""
    if task.id not in found.blocked:
        return None
    wait = found.blocked[task.id]
    if isinstance(wait, WaitsForFile):
        return f"waits for {wait.file}, which task {wait.holder} has"
    return "waits for " + listing(
        _describe(queue, dependency) for dependency in graph.unmet(queue, task)
    )


def _describe(queue: Queue, dependency: int | str) -> str:
    """Return a dependency's id, with a remark if it is unknown or will not complete by itself."""
    other = queue.find(dependency) if isinstance(dependency, int) else None
    if other is None:
        return f"{dependency} (unknown)"
    if other.status in ("failed", "held", "cancelled"):
        return f"{other.id} ({other.status})"
    return str(other.id)


def likely_order(queue: Queue, shared_files: Sequence[str]) -> list[Task]:
    """Return the pending tasks in the order in which they will probably be claimed.

    The ready ones come first, and then the rest by how much must come before them.
    """
    found = survey(queue, shared_files)
    depths = graph.depths(queue)
    key = claim_order(queue, None)
    blocked = sorted(
        map(queue.get, found.blocked),
        key=lambda task: (depths.get(task.id, len(depths)), key(task)),
    )
    return sorted(found.ready, key=key) + blocked
