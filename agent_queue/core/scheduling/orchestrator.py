"""The orchestrator's decisions. Each records itself in `Task.advice`, and yields to `Task.pinned`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from agent_queue.core.model import Task
from agent_queue.core.parse import PRIORITIES
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.scheduling import claims
from agent_queue.core.scheduling.file_overlap import FileIndex, files_of
from agent_queue.core.tasks import editing, graph, lifecycle
from agent_queue.core.text import format_duration

ACTOR = "orchestrator"
BACK_OFF_SECONDS = 30
CONFLICTS_BEFORE_HOLD = 2
WORTH_RAISING = 2  # tasks behind it
CLUSTER = 2  # pending tasks with one tag
LOOK_AHEAD = 20


class Action(NamedTuple):
    action: str
    id: int | None
    why: str


def advise(queue: Queue, max_attempts: int) -> list[Action]:
    actions = [Action("release", task.id, f"the lease of {task.agent} ran out") for task in claims.expire(queue)]
    # Each step sees what the earlier ones did, so that a second pass finds nothing left to do.
    for step in (_retry(queue, max_attempts), _hold(queue), _prioritise(queue), _assign(queue), _spread(queue)):
        for action in step:
            queue.log(action.action, action.id, ACTOR, action.why)
            actions.append(action)
    return actions


def _pending(queue: Queue) -> list[Task]:
    return in_order(task for task in queue.tasks.values() if task.status == "pending" and not task.goal)


def _retry(queue: Queue, max_attempts: int) -> Iterator[Action]:
    for task in list(queue.tasks.values()):
        if task.status != "failed" or task.attempts >= max_attempts or not task.setback:
            continue
        back_off = BACK_OFF_SECONDS * 2 ** max(task.attempts - 1, 0)
        if task.setback.kind != lifecycle.OPERATOR and queue.now >= task.setback.at + back_off:
            lifecycle.leave(queue, task, "pending")
            why = f"attempt {task.attempts} of {max_attempts} failed over {format_duration(back_off)} ago"
            yield Action("retry", task.id, why)


def _rival(queue: Queue, task: Task) -> Task | None:
    if not task.setback or task.setback.conflicts < CONFLICTS_BEFORE_HOLD:
        return None
    contested = FileIndex(())
    contested.add(task.id, task.setback.files)
    rivals = (other for other in queue.active() if contested.clash(files_of(other)) or set(other.tags) & set(task.tags))
    return next(rivals, None)


def _hold(queue: Queue) -> Iterator[Action]:
    active = {task.id for task in queue.active()}
    for task in list(queue.tasks.values()):
        if task.status == "held" and task.advice.held_for and task.advice.held_for not in active:
            lifecycle.leave(queue, task, "pending", advice=replace(task.advice, held_for=None))
            yield Action("unhold", task.id, f"its rival, task {task.advice.held_for}, is no longer in flight")
    for task in _pending(queue):
        if "hold" not in task.pinned and (rival := _rival(queue, task)):
            why = f"it keeps conflicting, so it waits for task {rival.id} to land"
            lifecycle.leave(queue, task, "held", reason=why, advice=replace(task.advice, held_for=rival.id))
            yield Action("hold", task.id, why)


def _prioritise(queue: Queue) -> Iterator[Action]:
    behind = graph.unblock_counts(queue)
    pending = _pending(queue)
    startable = {task.id: behind.get(task.id, 0) for task in pending if not graph.unmet(queue, task)}
    most = max(WORTH_RAISING, *startable.values(), 0)
    for task in pending:
        deserves = startable.get(task.id) == most
        untouched = "priority" not in task.pinned and task.priority_level == PRIORITIES["normal"]
        if deserves and untouched:
            advice = replace(task.advice, raised_from=task.priority_level)
            # Just under "high", so that what a person marked urgent still goes first.
            queue.change(task.id, priority_level=PRIORITIES["high"] - 1, advice=advice)
            yield Action("prioritize", task.id, f"{most} tasks wait for it")
        elif not deserves and task.advice.raised_from:
            advice = replace(task.advice, raised_from=None)
            queue.change(task.id, priority_level=task.advice.raised_from, advice=advice)
            yield Action("deprioritize", task.id, "it no longer unblocks the most work")


def _assign(queue: Queue) -> Iterator[Action]:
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
        if task.assigned_to or "assignment" in task.pinned:
            continue
        # A tag on all that is left is no cluster while others could share the work.
        tags = [tag for tag in task.tags if tag in experience and sizes[tag] >= CLUSTER]
        if tags := [tag for tag in tags if len(live) == 1 or sizes[tag] < len(pending)]:
            tag = min(tags, key=sizes.__getitem__)
            agent, finished = experience[tag].most_common(1)[0]
            queue.change(task.id, assigned_to=agent, advice=replace(task.advice, assigned=True))
            yield Action("assign", task.id, f"{agent} has finished {finished} tagged {tag}")


def _spread(queue: Queue) -> Iterator[Action]:
    """Put an unrelated task between neighbours that share a tag. Each task moves once at most."""
    moving = True
    while moving:
        moving = False
        line = [task for task in _pending(queue) if not graph.unmet(queue, task)][:LOOK_AHEAD]
        for index, (first, second) in enumerate(pairwise(line)):
            shared = set(first.tags) & set(second.tags)
            if not shared or "position" in (*first.pinned, *second.pinned):
                continue
            # Tasks with files keep their places: the queue's order is the order in which they get them.
            movable = (task for task in line[index + 2 :] if not (task.advice.moved or files_of(task) or task.pinned))
            if between := next((task for task in movable if not {*first.tags, *second.tags} & set(task.tags)), None):
                editing.move(queue, between.id, second.id, behind=False)
                queue.change(between.id, advice=replace(between.advice, moved=True))
                yield Action("reorder", between.id, f"it parts {first.id} and {second.id}, both tagged {min(shared)}")
                moving = True
                break
