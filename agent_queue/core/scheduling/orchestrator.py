"""The orchestrator's decisions.

Each records itself in `Task.orchestrated`, and yields to `Task.overrides`.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, product, starmap
from typing import NamedTuple

from agent_queue.core.model.record import replace
from agent_queue.core.model.status import HeldForRival
from agent_queue.core.model.task import Task
from agent_queue.core.parse import PRIORITIES
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.scheduling import claims
from agent_queue.core.scheduling.file_overlap import files_of, overlaps
from agent_queue.core.tasks import editing, graph, lifecycle
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.text import format_duration

log = logging.getLogger(__name__)

ACTOR = "orchestrator"
BACK_OFF_SECONDS = 30
CONFLICTS_BEFORE_HOLD = 2
WORTH_RAISING = 2  # tasks behind it
CLUSTER = 2  # pending tasks with one tag
LOOK_AHEAD = 20


class Action(NamedTuple):
    """An action is one change that the orchestrator made to a task, with its reason."""

    action: str
    id: int | None
    why: str


def decide(queue: Queue, max_attempts: int) -> list[Action]:
    """Make one pass over the queue, and return what was done.

    It releases, retries, holds, prioritises, assigns and reorders tasks, in that order.
    """
    actions = [
        Action("release", task.id, f"the lease of {task.agent} ran out")
        for task in claims.expire(queue)
    ]
    # Each step sees what the earlier ones did, so that a second pass finds nothing left to do.
    for step in (
        _retry(queue, max_attempts),
        _hold(queue),
        _prioritise(queue),
        _assign(queue),
        _spread(queue),
    ):
        for action in step:
            queue.log(action.action, action.id, ACTOR, action.why)
            actions.append(action)
    return actions


def _pending(queue: Queue) -> list[Task]:
    """Return the pending tasks that are no goals, in queue order."""
    return in_order(
        task for task in queue.tasks.values() if task.status == "pending" and not task.goal
    )


def _retry(queue: Queue, max_attempts: int) -> Iterator[Action]:
    """Queue failed tasks that have attempts left again, after a pause that doubles each time.

    A task that a person has failed is left alone.
    """
    for task in list(queue.tasks.values()):
        if task.status != "failed" or task.attempts >= max_attempts or not task.failure:
            continue
        back_off = BACK_OFF_SECONDS * 2 ** max(task.attempts - 1, 0)
        if task.failure.kind != "operator" and queue.now >= task.failure.at + back_off:
            transition(queue, task.id, "pending")
            pause = format_duration(back_off)
            why = f"attempt {task.attempts} of {max_attempts} failed over {pause} ago"
            log.info(
                "Task %d is due a retry: attempt %d of %d failed over %d s ago",
                task.id,
                task.attempts,
                max_attempts,
                back_off,
            )
            yield Action("retry", task.id, why)


def _conflicting_task(queue: Queue, task: Task) -> Task | None:
    """Return the active task that this one should wait for, if it keeps conflicting.

    That is the first which shares a tag with it, or a file in which it last conflicted.
    """
    if not task.failure or task.failure.conflicts < CONFLICTS_BEFORE_HOLD:
        return None
    for other in queue.active():
        pairs = product(task.failure.files, files_of(other))
        if any(starmap(overlaps, pairs)) or set(other.tags) & set(task.tags):
            return other
    return None


def _hold(queue: Queue) -> Iterator[Action]:
    """Hold each task that keeps conflicting while the other task is in flight, and then free it."""
    active = {task.id for task in queue.active()}
    for task in list(queue.tasks.values()):
        if isinstance(task.hold, HeldForRival) and task.hold.rival not in active:
            lifecycle.lift_hold(queue, task.id)
            why = f"the conflicting task, {task.hold.rival}, is no longer in flight"
            yield Action("unhold", task.id, why)

    for task in _pending(queue):
        if "hold" in task.overrides:
            continue
        if other := _conflicting_task(queue, task):
            why = f"it keeps conflicting, so it waits for task {other.id} to land"
            transition(queue, task.id, "held", reason=why, hold=HeldForRival(other.id))
            log.info("Task %d keeps conflicting, so it should wait for task %d", task.id, other.id)
            yield Action("hold", task.id, why)


def _prioritise(queue: Queue) -> Iterator[Action]:
    """Raise the priority of the startable tasks that unblock most work, and undo stale raises."""
    behind = graph.unblock_counts(queue)
    pending = _pending(queue)
    startable = {
        task.id: behind.get(task.id, 0) for task in pending if not graph.unmet(queue, task)
    }
    most = max(WORTH_RAISING, *startable.values(), 0)

    for task in pending:
        deserves = startable.get(task.id) == most
        untouched = "priority" not in task.overrides and task.priority_level == PRIORITIES["normal"]
        if deserves and untouched:
            done = replace(task.orchestrated, raised_from=task.priority_level)
            # Just under "high", so that what a person marked urgent still goes first.
            queue.change(task.id, priority_level=PRIORITIES["high"] - 1, orchestrated=done)
            yield Action("prioritize", task.id, f"{most} tasks wait for it")
        elif not deserves and task.orchestrated.raised_from:
            done = replace(task.orchestrated, raised_from=None)
            queue.change(task.id, priority_level=task.orchestrated.raised_from, orchestrated=done)
            yield Action("deprioritize", task.id, "it no longer unblocks the most work")


def _assign(queue: Queue) -> Iterator[Action]:
    """Assign each task in a tag's cluster to the live agent that has finished most of that tag."""
    live = claims.live_agents(queue)
    for task in claims.end_lapsed_assignments(queue):
        yield Action("unassign", task.id, f"{task.assigned_to} has gone quiet")

    experience: dict[str, Counter[str]] = defaultdict(Counter)
    for task in queue.tasks.values():
        if task.status == "completed" and task.agent in live:
            for tag in task.tags:
                experience[tag][task.agent] += 1

    pending = _pending(queue)
    sizes = Counter(tag for task in pending for tag in task.tags)
    for task in pending:
        if task.assigned_to or "assignment" in task.overrides:
            continue
        tags = [tag for tag in task.tags if tag in experience and sizes[tag] >= CLUSTER]
        # A tag on all that is left is no cluster while others could share the work.
        if len(live) > 1:
            tags = [tag for tag in tags if sizes[tag] < len(pending)]
        if not tags:
            continue

        tag = min(tags, key=sizes.__getitem__)
        agent, finished = experience[tag].most_common(1)[0]
        orchestrated = replace(task.orchestrated, assigned=True)
        queue.change(task.id, assigned_to=agent, orchestrated=orchestrated)
        yield Action("assign", task.id, f"{agent} has finished {finished} tagged {tag}")


def _spread(queue: Queue) -> Iterator[Action]:
    """Put an unrelated task between neighbours that share a tag. Each task moves once at most."""
    while action := _part_first_neighbours(queue):
        yield action


def _part_first_neighbours(queue: Queue) -> Action | None:
    """Move a later task between the first startable neighbours that share a tag, if one fits."""
    line = [task for task in _pending(queue) if not graph.unmet(queue, task)][:LOOK_AHEAD]
    for index, (first, second) in enumerate(pairwise(line)):
        shared = set(first.tags) & set(second.tags)
        if not shared or "position" in (*first.overrides, *second.overrides):
            continue

        their_tags = {*first.tags, *second.tags}
        for task in line[index + 2 :]:
            # Tasks with files keep their places, since they get those files in queue order.
            is_movable = not (task.orchestrated.moved or files_of(task) or task.overrides)
            if is_movable and their_tags.isdisjoint(task.tags):
                editing.move(queue, task.id, second.id, behind=False)
                queue.change(task.id, orchestrated=replace(task.orchestrated, moved=True))
                why = f"it parts {first.id} and {second.id}, both tagged {min(shared)}"
                return Action("reorder", task.id, why)
    return None
