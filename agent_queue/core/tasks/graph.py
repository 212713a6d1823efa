"""Dependencies between tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing
from agent_queue.core.text import both_ends, one_line

MAX_RESULTS = 12_000  # bytes, for all earlier results together
_LEAST_RESULT_BYTES = 200

Edges = dict[int, list[int]]


def lineage(queue: Queue, task: Task) -> Iterator[Task]:
    """Yield the task, and then the goals above it."""
    current: Task | None = task
    while current:
        yield current
        current = queue.find(current.parent) if current.parent else None


def ancestors(queue: Queue, task: Task) -> list[Task]:
    """Return the goals above the task, nearest first."""
    return list(lineage(queue, task))[1:]


def permitted_globs(queue: Queue, task: Task) -> tuple[str, ...]:
    """Return the task's `may_change`, after that of the goals which a person has put it under."""
    globs: tuple[str, ...] = ()
    for member in lineage(queue, task):
        globs = (*member.may_change, *globs)
        if member.placed_by_agent:
            break
    return globs


def descendants(queue: Queue, task: Task) -> list[Task]:
    """Return all tasks below a goal, each goal before its children."""
    if not task.goal:
        return []
    found = []
    for child in queue.children(task.id):
        found.append(child)
        found += descendants(queue, child)
    return found


def can_be_built_on(queue: Queue, task: Task | None) -> bool:
    """Return whether the task's work is on the target, or on the branch where new work starts."""
    if task is None:
        return False
    if task.status == "completed":
        return True
    if not queue.ledger.pulls:
        return False
    if not task.goal:
        return task.is_on_list_branch

    required = [
        child
        for child in queue.children(task.id)
        if child.status != "cancelled" and not child.optional
    ]
    return bool(required) and all(can_be_built_on(queue, child) for child in required)


def unmet(queue: Queue, task: Task) -> list[int | str]:
    """Return the dependencies of the task and its goals that cannot be built on yet.

    One that names no known task is returned as that name.
    """
    found: list[int | str] = []
    for holder in lineage(queue, task):
        for other in holder.depends_on:
            if not can_be_built_on(queue, queue.find(other)):
                found.append(other)
        found += holder.unknown_dependencies
    return found


def dead_ends(queue: Queue, task: Task) -> Iterator[int | str]:
    """Yield the task's dependencies that are unknown, or will not complete by themselves."""
    for dependency in unmet(queue, task):
        other = queue.find(dependency) if isinstance(dependency, int) else None
        if other is None or other.status in ("failed", "held", "cancelled"):
            yield dependency


def stalled(queue: Queue) -> dict[int, int | str]:
    """Return for each task that waits for a dead end, directly or not, the first such one.

    In a cycle, each task is a dead end for the one before it.
    """
    waits = edges(queue)
    order, cycles = untangle(waits)
    causes: dict[int, int | str] = {}
    for cycle in cycles:
        causes.update(pairwise(cycle))
    for task_id in order:
        found = list(dead_ends(queue, queue.tasks[task_id]))
        for other in waits[task_id]:
            if queue.tasks[other].status in ("failed", "held"):  # It may be a goal's child.
                found.append(other)
            elif other in causes:
                found.append(causes[other])
        if found:
            causes[task_id] = found[0]
    return causes


def edges(queue: Queue) -> Edges:
    """Return for each unfinished task the unfinished tasks that must complete first."""
    waits: Edges = {task.id: [] for task in queue.tasks.values() if task.status not in FINISHED}
    for task_id in waits:
        task = queue.tasks[task_id]
        for holder in lineage(queue, task):
            for other in holder.depends_on:
                if other in waits:
                    waits[task_id].append(other)
        if task.parent in waits and not task.optional:
            waits[task.parent].append(task_id)
    return waits


def untangle(waits: Edges) -> tuple[list[int], list[list[int]]]:
    """Return the tasks in an order that respects dependencies, and the cycles left out of it."""
    remaining = dict(waits)
    cycles: list[list[int]] = []
    while True:
        try:
            order = list(TopologicalSorter(remaining).static_order())
        except CycleError as error:
            cycle = error.args[1]  # its first task is repeated at its end
            cycles.append(cycle[::-1])
            for task_id in cycle[1:]:
                del remaining[task_id]
        else:
            return [task_id for task_id in order if task_id in remaining], cycles


def refuse_cycles(queue: Queue, involving: set[int], hint: str) -> None:
    """Raise if any of these tasks is in a dependency cycle."""
    _, cycles = untangle(edges(queue))
    for cycle in cycles:
        if involving.intersection(cycle):
            chain = " -> ".join(repr(queue.tasks[each].title[:40]) for each in cycle[:8])
            raise QueueError("cycle", f"These tasks would wait for each other: {chain}.", hint)


def depths(queue: Queue) -> dict[int, int]:
    """Return for each unfinished task the length of the longest chain that ends with it."""
    waits = edges(queue)
    depth: dict[int, int] = {}
    order, _ = untangle(waits)
    for task_id in order:
        before = max((depth.get(other, 0) for other in waits[task_id]), default=0)
        depth[task_id] = before if queue.tasks[task_id].goal else before + 1
    return depth


def critical_path(queue: Queue) -> list[int]:
    """Return the longest chain of unfinished tasks, first to last and without goals."""
    waits = edges(queue)
    depth = depths(queue)
    path = []
    choices = list(depth)
    while choices:
        path.append(max(choices, key=depth.__getitem__))
        choices = [other for other in waits[path[-1]] if other in depth]
    return [task_id for task_id in reversed(path) if not queue.tasks[task_id].goal]


def unblock_counts(queue: Queue) -> dict[int, int]:
    """Return for each unfinished task how many tasks wait for it, directly or not."""
    waits = edges(queue)
    order, _ = untangle(waits)
    # These are sets of tasks as bit masks, which keeps long chains cheap.
    behind: dict[int, int] = defaultdict(int)
    counts = {}
    for index, task_id in enumerate(reversed(order)):
        mask = behind.pop(task_id, 0)
        own_bit = 0 if queue.tasks[task_id].goal else 1 << index
        counts[task_id] = mask.bit_count()
        for other in waits[task_id]:
            behind[other] |= mask | own_bit
    return counts


class Waiting:
    """This knows the tasks that wait for each unfinished one, directly, or through goals too."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._counts = unblock_counts(queue)
        self._behind: Edges = defaultdict(list)
        for task_id, others in edges(queue).items():
            for other in others:
                self._behind[other].append(task_id)

    def count(self, task_id: int) -> int:
        return self._counts.get(task_id, 0)

    def first(self, task_id: int, limit: int) -> list[int]:
        """Return up to `limit` of the tasks that wait for this one. The nearest are chosen."""
        reached = [task_id]
        seen = {task_id}
        found: list[int] = []
        for each in reached:
            for other in self._behind[each]:
                if other in seen or len(found) == limit:
                    continue
                seen.add(other)
                reached.append(other)
                if not self._queue.tasks[other].goal:
                    found.append(other)
        return sorted(found)


def all_dependants(queue: Queue, task_id: int) -> list[Task]:
    """Return every task that depends on this one, directly or not, by id."""
    needed_by: dict[int, list[Task]] = {}
    for task in queue.everything():
        if not task.goal and task.status != "cancelled":
            for holder in lineage(queue, task):
                for other in holder.depends_on:
                    needed_by.setdefault(other, []).append(task)

    found = {task_id: queue.get(task_id)}
    unvisited = [found[task_id]]
    while unvisited:
        # To depend on a goal is to depend on every task in it.
        for member in lineage(queue, unvisited.pop()):
            for task in needed_by.pop(member.id, ()):
                if task.id not in found:
                    found[task.id] = task
                    unvisited.append(task)
    return [task for _, task in sorted(found.items()) if task.id != task_id]


def is_taken_out(task: Task) -> bool:
    """Return whether the task has been reverted, and nothing of it has landed since."""
    return bool(task.reverted_by) and not task.landed_before and task.status != "completed"


def reverted_dependencies(queue: Queue, task: Task) -> list[int]:
    """Return the tasks that this one depends on, and whose work has been taken out again."""
    needed = (queue.tasks.get(other) for each in lineage(queue, task) for other in each.depends_on)
    unfinished = [other for other in needed if other and other.status != "completed"]
    members = (each for other in unfinished for each in (other, *descendants(queue, other)))
    reverted = filter(is_taken_out, members)
    return [each.id for each in reverted if not can_be_built_on(queue, each)]


def earlier_results(queue: Queue, task: Task) -> str:
    """Return the results of the tasks that this one depends on, within a size limit."""
    ids = dict.fromkeys(other for holder in lineage(queue, task) for other in holder.depends_on)
    earlier = []
    for task_id in ids:
        if dependency := queue.find(task_id):
            earlier += [dependency, *descendants(queue, dependency)]
    return results_of([each for each in earlier if not each.goal])


def results_of(tasks: Sequence[Task]) -> str:
    """Return the tasks' results as a list that fits the size limit.

    The latest get most room, and the oldest are left out when there is none.
    """
    entries = []
    room = MAX_RESULTS
    for index, task in enumerate(reversed(tasks)):
        tasks_left = len(tasks) - index
        even_share = room // tasks_left
        limit = max(_LEAST_RESULT_BYTES, min(room // 2, even_share * 4))
        description = closing.read(task.result).gist or "done"
        # A wide character takes several bytes, and later lines must not pass for our own.
        width = len(description.encode(errors="replace")) / len(description)
        result = both_ends(description, int(limit / width)).replace("\n", "\n  > ")
        entry = f"- Task {task.id}, {one_line(task.title, 100)}: {result}"

        room -= len(entry.encode())
        if room < 0:
            entries.append(f"- ({tasks_left} earlier results left out)")
            break
        entries.append(entry)
    return "\n".join(reversed(entries))


def dependants(queue: Queue) -> dict[int, list[int]]:
    """Return for each task the unfinished tasks that name it as a dependency."""
    found = defaultdict(list)
    for task in queue.tasks.values():
        if task.status in FINISHED:
            continue
        for other in task.depends_on:
            found[other].append(task.id)
    return found
