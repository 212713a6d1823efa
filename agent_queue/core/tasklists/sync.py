"""Bringing the queue into line with a task file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.model.record import replace
from agent_queue.core.model.source import Source, TaskFile
from agent_queue.core.model.status import ACTIVE, FINISHED, HeldByGoal, HeldByMark, Standing
from agent_queue.core.model.task import Task, Wording
from agent_queue.core.parse import PRIORITIES
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import clone_baseline, matching
from agent_queue.core.tasklists.items import Document, Item
from agent_queue.core.tasklists.matching import source_of
from agent_queue.core.tasks import completion, editing, graph, lifecycle, steering
from agent_queue.core.tasks.transitions import restore
from agent_queue.core.text import listing

ACTOR = "sync"
REMOVED = "its box was removed"
KEPT_DIGESTS = 10


class SyncResult(NamedTuple):
    added: list[int]
    changes: list[tuple[int, str]]
    notes: list[tuple[int, str]]  # by line


def tasks_from(queue: Queue, file: str) -> list[Task]:
    return [task for task in queue.everything() if task.source and task.source.file == file]


def sync(
    queue: Queue,
    file: str,
    options: TaskFile,
    document: Document,
    clone: str = "",
    before: Document | None = None,
) -> SyncResult:
    """With `before`, the document is one clone's copy, and counts only where it differs from that earlier version."""
    done_keys = tuple(
        item.key.lower() for item in document.items if item.key and item.state == "done"
    )
    queue.ledger.task_files[file] = replace(options, done_keys=done_keys)
    known = tasks_from(queue, file)
    had = {task.id for task in (matching.pair(known, before.items).values() if before else known)}
    ids = {index: task.id for index, task in matching.pair(known, document.items, had).items()}
    outcome = SyncResult([], [], [])
    paired = set(ids.values())
    unchanged = clone_baseline.unchanged(document.items, before.items) if before else set()
    outdated = clone_baseline.outdated(known, clone)
    for index, item in enumerate(document.items):
        task = queue.get(ids[index]) if index in ids else None
        is_current = task and source_of(task).digest == item.digest() and not source_of(task).gone
        if not is_current and index not in unchanged and item.digest() in outdated:
            unchanged.add(index)
            outcome.notes.append(
                (item.line, "left out: another clone has changed or removed it since")
            )
        if task and (is_current or index not in unchanged):
            _update(queue, task, item, clone, outcome)
        elif not task and item.state != "done" and index not in unchanged:
            source = Source(file, item.line, item.anchor, item.digest(), clone=clone)
            ids[index] = editing.create(queue, ACTOR, item.task_fields() | {"source": source}).id
            outcome.added.append(ids[index])
    _link(queue, document, ids, unchanged)
    # Goals first, or one would complete for want of open children.
    for task_id in sorted(
        had - paired, key=lambda each: (len(graph.ancestors(queue, queue.get(each))), each)
    ):
        _remove(queue, queue.get(task_id), clone, outcome)
    # Children first, so that a goal is judged after them.
    for index in sorted(ids.keys() - unchanged, reverse=True):
        _follow_mark(queue, queue.get(ids[index]), document.items[index], outcome)
    _link_across_files(queue)
    if not document.tolerates_cycles:
        graph.refuse_cycles(queue, queue.changed, f"remove one of those dependencies from {file}")
    return outcome


def rename_source(queue: Queue, old: str, new: str) -> None:
    for task in list(queue.tasks.values()):
        if task.source and task.source.file == old:
            queue.change(task.id, source=replace(task.source, file=new))


def follow_rename(queue: Queue, missing: Sequence[str], file: str, document: Document) -> None:
    """A new file that has most of the boxes of one that is gone is that file."""
    titles = {item.title for item in document.items}
    for old in missing if file not in queue.ledger.task_files else ():
        tasks = tasks_from(queue, old)
        kept = [
            source_of(task).anchor.title in titles for task in tasks if not source_of(task).gone
        ]
        if 2 * sum(kept) > len(kept):
            for task in tasks:
                queue.change(task.id, source=replace(source_of(task), file=file))
            queue.ledger.task_files.pop(old, None)
            return


def _update(queue: Queue, task: Task, item: Item, clone: str, outcome: SyncResult) -> None:
    source = source_of(task)
    if source.gone and task.status == "cancelled" and task.reason == REMOVED:
        task = _bring_back(queue, task)
        outcome.changes.append((task.id, "its box is back"))
    if (
        task.status in FINISHED
        and item.anchor == source.anchor
        and not source.gone
        and task.id not in queue.tasks
    ):
        return
    if source.digest != item.digest() and task.status not in FINISHED:
        default = (
            Wording()
            if "priority" in task.overrides
            else Wording(priority_level=PRIORITIES["normal"])
        )
        unmarked = Wording(review=None, may_change=())
        source = source_of(
            editing.follow_file(queue, task.id, default | unmarked | item.task_fields())
        )
        queue.change(task.id, orchestrated=replace(task.orchestrated, raised_from=None))
        queue.log("edited", task.id, ACTOR)
        outcome.changes.append((task.id, "its text changed"))
        earlier = (*source.earlier_digests, source.digest)[-KEPT_DIGESTS:] if clone else ()
        source = replace(source, digest=item.digest(), clone=clone, earlier_digests=earlier)
    tick = "due" if source.tick == "missed" else source.tick
    began = (
        queue.get(task.id).status in (*ACTIVE, "completed") and not queue.get(task.id).work.unread
    )
    anchor = replace(item.anchor, checklist=source.anchor.checklist) if began else item.anchor
    queue.change(
        task.id,
        source=replace(source, line=item.line, anchor=anchor, gone=False, left_as=None, tick=tick),
    )


def _bring_back(queue: Queue, task: Task) -> Task:
    """As it was: a box that was away for a moment is no decision to lift a hold, or to try again."""
    queue.log("retried", task.id, ACTOR)
    completion.reopen_goals_above(queue, task, ("completed",))
    return restore(queue, task.id, source_of(task).left_as or Standing())


def _link(queue: Queue, document: Document, ids: dict[int, int], unchanged: set[int]) -> None:
    items = document.items
    names = {item.label.lower(): [index] for index, item in enumerate(items) if item.label}
    keyed = defaultdict(list)  # an id that is given twice means both
    for index, item in enumerate(items):
        if item.key:
            keyed[item.key.lower()].append(index)
    names |= keyed
    elsewhere = (
        _keys(queue)
        if any(name.lower() not in names for item in items for name in item.after)
        else {}
    )
    goals = {items[index].parent for index in ids if not items[index].optional}
    for index, task_id in ids.items():
        item, task = items[index], queue.get(task_id)
        if task.status in FINISHED or index in unchanged:
            continue
        named = [name.lower() for name in item.after]
        indexes = [
            *_predecessors(items, index, ids, task),
            *(each for name in named for each in names.get(name, ())),
        ]
        wanted = [
            ids[other] for other in indexes if other in ids and not items[other].optional
        ] + list(item.after_ids)
        wanted += filter(None, (elsewhere.get(name) for name in named if name not in names))
        unknown = [
            name
            for name in item.after
            if name.lower() not in names and name.lower() not in elsewhere
        ]
        for other in wanted:
            if queue.find(other):
                queue.recall(other)
        source = source_of(task)
        if tuple(wanted) != source.depends_on:
            by_hand = [other for other in task.depends_on if other not in source.depends_on]
            source = replace(source, depends_on=tuple(wanted))
            queue.change(task_id, depends_on=tuple(dict.fromkeys(by_hand + wanted)), source=source)
        goal = task.status not in ACTIVE and (
            index in goals or (task.goal and _has_own_children(queue, task))
        )
        parent = ids.get(item.parent) if item.parent is not None else _own_parent(queue, task)
        queue.change(task_id, unknown_dependencies=tuple(unknown), goal=goal)
        editing.set_parent(queue, task_id, parent)


def _has_own_children(queue: Queue, task: Task) -> bool:
    return any(child.source is None for child in queue.children(task.id))


def _own_parent(queue: Queue, task: Task) -> int | None:
    """A goal that a person set, which the file knows nothing of."""
    parent = queue.find(task.parent) if task.parent else None
    return parent.id if parent and parent.source is None else None


def _keys(queue: Queue) -> dict[str, int | None]:
    """Every id that an author gave, with its task. One that was ticked before it was imported has none."""
    keys: dict[str, int | None] = {
        key: None for file in queue.ledger.task_files.values() for key in file.done_keys
    }
    sources = (
        (task.id, task.source)
        for task in queue.everything()
        if task.source and not task.source.gone
    )
    return keys | {
        source.anchor.key.lower(): task_id for task_id, source in sources if source.anchor.key
    }


def _link_across_files(queue: Queue) -> None:
    """A dependency may be imported after the task that names it."""
    waiting = [task for task in queue.tasks.values() if task.unknown_dependencies and task.source]
    keys = _keys(queue) if waiting else {}
    for task in waiting:
        found = tuple(
            queue.recall(other).id
            for name in task.unknown_dependencies
            if (other := keys.get(name.lower()))
        )
        source = replace(source_of(task), depends_on=source_of(task).depends_on + found)
        unknown = tuple(name for name in task.unknown_dependencies if name.lower() not in keys)
        queue.change(
            task.id, depends_on=task.depends_on + found, unknown_dependencies=unknown, source=source
        )


def unknown_dependencies(queue: Queue, file: str) -> list[tuple[int, str]]:
    return [
        (task.source.line, f"waits for {listing(missing)}, which no task is called")
        for task in queue.tasks.values()
        if task.source and task.source.file == file and task.status not in FINISHED
        if (
            missing := [
                *task.unknown_dependencies,
                *(each for each in task.depends_on if not queue.find(each)),
            ]
        )
    ]


def _predecessors(items: list[Item], index: int, ids: dict[int, int], task: Task) -> list[int]:
    """What the file's order puts first. A box ticked out of turn passes on what it waited for."""
    found, seen, frontier = [], set(), list(items[index].follows)
    linked = source_of(task).depends_on
    while frontier:
        if (other := frontier.pop()) in seen:
            continue
        seen.add(other)
        if items[other].state != "done" or ids.get(other) in linked:
            found.append(other)
        if items[other].state == "done":
            frontier += items[other].follows
    return sorted(found)


def _remove(queue: Queue, task: Task, clone: str, outcome: SyncResult) -> None:
    if (
        task.status not in FINISHED
        and not source_of(task).gone
        and not steering.is_being_pushed(queue, task.id)
    ):
        left_as = Standing() if task.status in ACTIVE else task.standing
        queue.change(task.id, source=replace(source_of(task), left_as=left_as))
        task = lifecycle.cancel_alone(queue, task.id, ACTOR, REMOVED)
        outcome.changes.append((task.id, REMOVED))
    if task.status not in ACTIVE and not source_of(task).gone:
        queue.change(task.id, source=replace(source_of(task), gone=True, clone=clone))


def _follow_mark(queue: Queue, task: Task, item: Item, outcome: SyncResult) -> None:
    source = source_of(task)
    if item.state == "done" and task.status not in FINISHED and (source.unticked or task.needs):
        # The tick may be our own from before it was reopened, or its agent's.
        outcome.notes.append(
            (
                item.line,
                f"its tick is not taken. If it is done: agent-queue complete {task.id} --force",
            )
        )
    elif item.state == "done" and task.status in ("pending", "held", "failed"):
        task = completion.finish(queue, task.id, ACTOR)
        outcome.changes.append((task.id, "its box was ticked"))
    elif item.state == "held" and not source.mark_held and _can_be_held(queue, task):
        lifecycle.hold(queue, task.id, HeldByMark(), ACTOR, item.held_because)
    elif item.state == "open" and task.hold == HeldByMark():
        for freed in lifecycle.lift_hold(queue, task.id):
            queue.log("unheld", freed.id, ACTOR)
        outcome.changes.append((task.id, "its box is open again"))
    elif item.state != "done" and task.status in FINISHED and source.tick is None:
        outcome.notes.append(
            (item.line, f"not queued again: it is task {task.id}, which is {task.status}")
        )
    if task.status not in FINISHED:
        queue.change(task.id, source=replace(source, mark_held=item.state == "held"))
        if task.goal:
            completion.complete_goal_if_done(queue, task.id)


def _can_be_held(queue: Queue, task: Task) -> bool:
    if task.status in ACTIVE:
        return not steering.is_being_pushed(queue, task.id)
    return task.status == "pending" or task.hold == HeldByGoal()


def forget_box(queue: Queue, task_id: int, document: Document) -> None:
    """Follow the lines after we removed one ourselves, without taking in the user's other edits."""
    removed = source_of(queue.get(task_id))
    file = removed.file
    queue.change(task_id, source=replace(removed, gone=True))
    known = [task for task in tasks_from(queue, file) if not source_of(task).gone]
    for index, task in matching.pair(known, document.items).items():
        item = document.items[index]
        if task.id in queue.tasks and item.title == source_of(task).anchor.title:
            queue.change(
                task.id, source=replace(source_of(task), line=item.line, anchor=item.anchor)
            )
