"""Dependencies between tasks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import one_line, tail_of

MAX_RESULTS = 12_000

Edges = dict[int, list[int]]


def lineage(queue: Queue, task: Task) -> Iterator[Task]:
    """The task, then the goals above it."""
    current: Task | None = task
    while current:
        yield current
        current = queue.find(current.parent) if current.parent else None


def ancestors(queue: Queue, task: Task) -> list[Task]:
    """The goals above it, nearest first."""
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
    children = queue.children(task.id) if task.goal else []
    return [each for child in children for each in (child, *descendants(queue, child))]


def can_be_built_on(queue: Queue, task: Task | None) -> bool:
    """It is on the target, or on the branch that new work starts from."""
    if task is None or task.status == "completed" or not queue.ledger.pulls:
        return task is not None and task.status == "completed"
    if not task.goal:
        return task.is_on_list_branch
    required = [
        child
        for child in queue.children(task.id)
        if child.status != "cancelled" and not child.optional
    ]
    return bool(required) and all(can_be_built_on(queue, child) for child in required)


def unmet(queue: Queue, task: Task) -> list[int | str]:
    """The dependencies, its goals' included, that have not completed."""
    found: list[int | str] = []
    for holder in lineage(queue, task):
        found += [
            each for each in holder.depends_on if not can_be_built_on(queue, queue.find(each))
        ]
        found += holder.unknown_dependencies
    return found


def edges(queue: Queue) -> Edges:
    """For each unfinished task, the unfinished tasks that must complete first."""
    waits: Edges = {task.id: [] for task in queue.tasks.values() if task.status not in FINISHED}
    for task_id in waits:
        task = queue.tasks[task_id]
        waits[task_id] += [
            other
            for holder in lineage(queue, task)
            for other in holder.depends_on
            if other in waits
        ]
        if task.parent in waits and not task.optional:
            waits[task.parent].append(task_id)
    return waits


def untangle(waits: Edges) -> tuple[list[int], list[list[int]]]:
    """The tasks in an order that respects dependencies, and the cycles that were left out of it."""
    remaining = dict(waits)
    cycles: list[list[int]] = []
    while True:
        try:
            return [
                each for each in TopologicalSorter(remaining).static_order() if each in remaining
            ], cycles
        except CycleError as error:
            cycles.append(error.args[1][::-1])
            for task_id in error.args[1][1:]:
                del remaining[task_id]


def refuse_cycles(queue: Queue, involving: set[int], hint: str) -> None:
    for cycle in untangle(edges(queue))[1]:
        if involving.intersection(cycle):
            chain = " -> ".join(repr(queue.tasks[each].title[:40]) for each in cycle[:8])
            raise QueueError("cycle", f"These tasks would wait for each other: {chain}.", hint)


def depths(queue: Queue) -> dict[int, int]:
    """For each unfinished task, the number of tasks in the longest chain that ends with it."""
    waits = edges(queue)
    depth: dict[int, int] = {}
    for task_id in untangle(waits)[0]:
        before = max((depth.get(other, 0) for other in waits[task_id]), default=0)
        depth[task_id] = before if queue.tasks[task_id].goal else before + 1
    return depth


def critical_path(queue: Queue) -> list[int]:
    waits, depth = edges(queue), depths(queue)
    path, choices = [], list(depth)
    while choices:
        path.append(max(choices, key=depth.__getitem__))
        choices = [other for other in waits[path[-1]] if other in depth]
    return [task_id for task_id in reversed(path) if not queue.tasks[task_id].goal]


def unblock_counts(queue: Queue) -> dict[int, int]:
    """For each unfinished task, how many tasks wait for it, directly or not."""
    waits = edges(queue)
    behind: dict[int, int] = defaultdict(
        int
    )  # sets of tasks as bit masks, which keeps long chains cheap
    counts = {}
    for index, task_id in enumerate(reversed(untangle(waits)[0])):
        mask = behind.pop(task_id, 0)
        own_bit = 0 if queue.tasks[task_id].goal else 1 << index
        counts[task_id] = mask.bit_count()
        for other in waits[task_id]:
            behind[other] |= mask | own_bit
    return counts


def earlier_results(queue: Queue, task: Task) -> str:
    """What the tasks that it depends on came to, within a size limit."""
    ids = dict.fromkeys(other for holder in lineage(queue, task) for other in holder.depends_on)
    direct = [other for each in ids if (other := queue.find(each))]
    return results_of(
        [each for other in direct for each in (other, *descendants(queue, other)) if not each.goal]
    )


def results_of(tasks: Sequence[Task]) -> str:
    """The latest get most room, and the oldest are left out when there is none."""
    entries, room = [], MAX_RESULTS
    for index, task in enumerate(reversed(tasks)):
        entry = f"- Task {task.id}, {one_line(task.title, 100)}: "
        entry += tail_of(
            task.result or "done", max(200, min(room // 2, room // (len(tasks) - index) * 4))
        )
        if (room := room - len(entry.encode())) < 0:
            entries.append(f"- ({len(tasks) - index} earlier results left out)")
            break
        entries.append(entry)
    return "\n".join(reversed(entries))


def dependants(queue: Queue) -> dict[int, list[int]]:
    """For each task, the unfinished ones that name it."""
    found = defaultdict(list)
    for task in queue.tasks.values():
        for other in task.depends_on if task.status not in FINISHED else ():
            found[other].append(task.id)
    return found
