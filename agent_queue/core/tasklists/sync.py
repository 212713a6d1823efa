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
    """This says which tasks a sync added or changed, with notes for the user on some lines."""

    added: list[int]
    changes: list[tuple[int, str]]
    notes: list[tuple[int, str]]  # by line


def tasks_from(queue: Queue, file: str) -> list[Task]:
    """Return all tasks that come from this list, archived ones too."""
    return [task for task in queue.everything() if task.source and task.source.file == file]


def left_to_do(queue: Queue, file: str) -> list[Task]:
    """Return the list's unfinished tasks, apart from those that are optional and held."""
    return [
        task
        for task in queue.tasks.values()
        if task.source and task.source.file == file and task.status not in FINISHED
        if not (task.optional and task.status == "held")
    ]


def sync(
    queue: Queue,
    file: str,
    options: TaskFile,
    document: Document,
    clone: str = "",
    before: Document | None = None,
) -> SyncResult:
    """Add, update, link, complete and cancel tasks until the queue says what the list says.

    With `before`, the document is one clone's copy, and counts only where it differs from that
    earlier version.
    """
    items = document.items
    done_keys = tuple(item.key.lower() for item in items if item.key and item.state == "done")
    queue.ledger.task_files[file] = replace(options, done_keys=done_keys)

    known = tasks_from(queue, file)
    had = {task.id for task in known}  # the tasks that had a box in this copy
    unchanged: set[int] = set()
    if before:
        had = {task.id for task in matching.pair(known, before.items).values()}
        unchanged = clone_baseline.unchanged(items, before.items)
    ids = {index: task.id for index, task in matching.pair(known, items, had).items()}
    removed = had - set(ids.values())
    outdated = clone_baseline.outdated(known, clone)

    outcome = SyncResult([], [], [])
    for index, item in enumerate(items):
        task = queue.get(ids[index]) if index in ids else None
        is_current = task and source_of(task).digest == item.digest() and not source_of(task).gone
        if not is_current and index not in unchanged and item.digest() in outdated:
            unchanged.add(index)
            note = "left out: another clone has changed or removed it since"
            outcome.notes.append((item.line, note))
        if task and (is_current or index not in unchanged):
            _update(queue, task, item, clone, outcome)
        elif not task and item.state != "done" and index not in unchanged:
            source = Source(file, item.line, item.anchor, item.digest(), clone=clone)
            ids[index] = editing.create(queue, ACTOR, item.task_fields() | {"source": source}).id
            outcome.added.append(ids[index])
    _link(queue, document, ids, unchanged)

    # Goals first, or one would complete for want of open children.
    depth = {task_id: len(graph.ancestors(queue, queue.get(task_id))) for task_id in removed}
    for task_id in sorted(removed, key=lambda each: (depth[each], each)):
        _remove(queue, queue.get(task_id), clone, outcome)
    # Children first, so that a goal is judged after them.
    for index in sorted(ids.keys() - unchanged, reverse=True):
        _follow_mark(queue, queue.get(ids[index]), items[index], outcome)

    _link_across_files(queue)
    if not document.tolerates_cycles:
        graph.refuse_cycles(queue, queue.changed, f"remove one of those dependencies from {file}")
    return outcome


def rename_source(queue: Queue, old: str, new: str) -> None:
    """Point the tasks of one list at its new name, archived ones too."""
    if old == new:
        return
    for task in tasks_from(queue, old):
        queue.change(task.id, source=replace(source_of(task), file=new))


def follow_rename(queue: Queue, missing: Sequence[str], file: str, document: Document) -> None:
    """Treat a new list as a missing one renamed, if it has most of that one's boxes."""
    if file in queue.ledger.task_files:
        return
    for old in missing:
        if has_most_of(queue, old, document):
            rename_source(queue, old, file)
            queue.ledger.task_files.pop(old, None)
            return


def has_most_of(queue: Queue, file: str, document: Document) -> bool:
    """Return whether the document has most of the tasks of this list."""
    titles = {item.title for item in document.items}
    texts = {(item.title, item.anchor.detail) for item in document.items}
    kept = []
    for task in tasks_from(queue, file):
        anchor = source_of(task).anchor
        if source_of(task).gone:
            continue
        if task.status == "completed" and matching.has_no_tick(anchor):
            # The next plan may have a "Phase 1: Setup" too, and no tick tells the two apart.
            kept.append((anchor.title, anchor.detail) in texts)
        else:
            kept.append(anchor.title in titles)
    return 2 * sum(kept) > len(kept)


def _update(queue: Queue, task: Task, item: Item, clone: str, outcome: SyncResult) -> None:
    """Bring a task's text and place into line with its item, and revive it if its box is back."""
    source = source_of(task)
    if source.gone and task.status == "cancelled" and task.reason == REMOVED:
        task = _bring_back(queue, task)
        outcome.changes.append((task.id, "its box is back"))
    is_archived = task.status in FINISHED and task.id not in queue.tasks
    if is_archived and item.anchor == source.anchor and not source.gone:
        return

    if source.digest != item.digest() and task.status not in FINISHED:
        source = _take_text(queue, task, item, clone)
        outcome.changes.append((task.id, "its text changed"))

    # Once its agent has read the task, a box that is added inside it must not be ticked with it.
    task = queue.get(task.id)
    anchor = item.anchor
    if task.status in (*ACTIVE, "completed") and not task.work.unread:
        anchor = replace(anchor, checklist=source.anchor.checklist)
    tick = "due" if source.tick == "missed" else source.tick
    source = replace(source, line=item.line, anchor=anchor, gone=False, left_as=None, tick=tick)
    queue.change(task.id, source=source)


def _take_text(queue: Queue, task: Task, item: Item, clone: str) -> Source:
    """Rewrite a task to say what its edited item says, and return the source to store with it."""
    # A mark that was taken off the box goes back to its default.
    defaults = Wording()
    if "priority" not in task.overrides:
        defaults["priority_level"] = PRIORITIES["normal"]
    defaults["review"] = None
    defaults["may_change"] = ()
    source = source_of(editing.follow_file(queue, task.id, defaults | item.task_fields()))
    queue.change(task.id, orchestrated=replace(task.orchestrated, raised_from=None))
    queue.log("edited", task.id, ACTOR)

    earlier: tuple[str, ...] = ()
    if clone:
        earlier = (*source.earlier_digests, source.digest)[-KEPT_DIGESTS:]
    return replace(source, digest=item.digest(), clone=clone, earlier_digests=earlier)


def _bring_back(queue: Queue, task: Task) -> Task:
    """Restore a task whose box has come back to the status that it had when the box went.

    A box that was away for a moment is no decision to lift a hold, or to try again.
    """
    queue.log("retried", task.id, ACTOR)
    completion.reopen_goals_above(queue, task, ("completed",))
    return restore(queue, task.id, source_of(task).left_as or Standing())


def _link(queue: Queue, document: Document, ids: dict[int, int], unchanged: set[int]) -> None:
    """Give each unfinished task the dependencies and the goal that its item has.

    `ids` gives the task of each item by its index. The items in `unchanged` are skipped.
    """
    items = document.items
    here = _indexes_by_name(items)
    elsewhere: dict[str, int | None] = {}
    if any(name.lower() not in here for item in items for name in item.after):
        elsewhere = _keys(queue)
    goals = {items[index].parent for index in ids if not items[index].optional}

    for index, task_id in ids.items():
        item = items[index]
        task = queue.get(task_id)
        if task.status in FINISHED or index in unchanged:
            continue

        indexes = _predecessors(items, index, ids, task)
        in_other_lists = []
        unknown = []
        for name in item.after:
            key = name.lower()
            if key in here:
                indexes += here[key]
            elif key not in elsewhere:
                unknown.append(name)
            elif other_id := elsewhere[key]:
                in_other_lists.append(other_id)
        in_this_list = [
            ids[other] for other in indexes if other in ids and not items[other].optional
        ]
        _set_dependencies(queue, task, (*in_this_list, *item.after_ids, *in_other_lists))

        is_goal = task.status not in ACTIVE and (
            index in goals or (task.goal and _has_own_children(queue, task))
        )
        parent = _own_parent(queue, task) if item.parent is None else ids.get(item.parent)
        queue.change(task_id, unknown_dependencies=tuple(unknown), goal=is_goal)
        editing.set_parent(queue, task_id, parent)


def _indexes_by_name(items: Sequence[Item]) -> dict[str, list[int]]:
    """Return the items that each label or id names, in lower case. An id wins over a label."""
    labelled = {item.label.lower(): [index] for index, item in enumerate(items) if item.label}
    keyed = defaultdict(list)  # an id that is given twice means both
    for index, item in enumerate(items):
        if item.key:
            keyed[item.key.lower()].append(index)
    return labelled | dict(keyed)


def _set_dependencies(queue: Queue, task: Task, wanted: tuple[int, ...]) -> None:
    """Replace the dependencies that the task has from its list, and keep those added by hand."""
    for other in wanted:
        if queue.find(other):
            queue.recall(other)

    source = source_of(task)
    if wanted == source.depends_on:
        return
    by_hand = [other for other in task.depends_on if other not in source.depends_on]
    depends_on = tuple(dict.fromkeys([*by_hand, *wanted]))
    queue.change(task.id, depends_on=depends_on, source=replace(source, depends_on=wanted))


def _has_own_children(queue: Queue, task: Task) -> bool:
    """Return whether the goal has a child that comes from no list."""
    return any(child.source is None for child in queue.children(task.id))


def _own_parent(queue: Queue, task: Task) -> int | None:
    """Return the task's goal if a person set it, so that the file knows nothing of it."""
    if not task.parent:
        return None
    parent = queue.find(task.parent)
    if parent and parent.source is None:
        return parent.id
    return None


def _keys(queue: Queue) -> dict[str, int | None]:
    """Return every id that an author gave in any list, in lower case, with its task.

    An item that was ticked before it was imported has no task.
    """
    keys: dict[str, int | None] = {}
    for file in queue.ledger.task_files.values():
        keys.update(dict.fromkeys(file.done_keys))
    for task in queue.everything():
        source = task.source
        if source and not source.gone and source.anchor.key:
            keys[source.anchor.key.lower()] = task.id
    return keys


def _link_across_files(queue: Queue) -> None:
    """Resolve the unknown dependencies whose tasks have been imported since they were named."""
    waiting = [task for task in queue.tasks.values() if task.unknown_dependencies and task.source]
    if not waiting:
        return

    keys = _keys(queue)
    for task in waiting:
        found = []
        unknown = []
        for name in task.unknown_dependencies:
            if name.lower() not in keys:
                unknown.append(name)
            elif other := keys[name.lower()]:
                queue.recall(other)
                found.append(other)
        source = source_of(task)
        queue.change(
            task.id,
            depends_on=(*task.depends_on, *found),
            unknown_dependencies=tuple(unknown),
            source=replace(source, depends_on=(*source.depends_on, *found)),
        )


def unknown_dependencies(queue: Queue, file: str) -> list[tuple[int, str]]:
    """Return a line number and a note for each task of the list that waits for an unknown task."""
    notes = []
    for task in queue.tasks.values():
        if not task.source or task.source.file != file or task.status in FINISHED:
            continue
        missing: list[int | str] = list(task.unknown_dependencies)
        missing += [other for other in task.depends_on if not queue.find(other)]
        if missing:
            notes.append(
                (task.source.line, f"waits for {listing(missing)}, which no task is called")
            )
    return notes


def _predecessors(items: list[Item], index: int, ids: dict[int, int], task: Task) -> list[int]:
    """Return the indexes of the items that the file's order puts before this one.

    A box that was ticked out of turn passes on what it waited for.
    """
    found = []
    seen = set()
    frontier = list(items[index].follows)
    linked = source_of(task).depends_on
    while frontier:
        other = frontier.pop()
        if other in seen:
            continue
        seen.add(other)
        if items[other].state != "done" or ids.get(other) in linked:
            found.append(other)
        if items[other].state == "done":
            frontier += items[other].follows
    return sorted(found)


def _remove(queue: Queue, task: Task, clone: str, outcome: SyncResult) -> None:
    """Cancel a task whose box is gone, unless it is finished or is being pushed right now."""
    if source_of(task).gone:
        return
    if task.status not in FINISHED and not steering.is_being_pushed(queue, task.id):
        left_as = Standing() if task.status in ACTIVE else task.standing
        queue.change(task.id, source=replace(source_of(task), left_as=left_as))
        task = lifecycle.cancel_alone(queue, task.id, ACTOR, REMOVED)
        outcome.changes.append((task.id, REMOVED))
    if task.status not in ACTIVE:
        queue.change(task.id, source=replace(source_of(task), gone=True, clone=clone))


def _follow_mark(queue: Queue, task: Task, item: Item, outcome: SyncResult) -> None:
    """Complete, hold or free a task as the mark in its box says, or note why that is not done."""
    source = source_of(task)
    if item.state == "done" and task.status not in FINISHED and (source.unticked or task.needs):
        # The tick may be our own from before it was reopened, or its agent's.
        note = f"its tick is not taken. If it is done: agent-queue complete {task.id} --force"
        outcome.notes.append((item.line, note))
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
        note = f"not queued again: it is task {task.id}, which is {task.status}"
        outcome.notes.append((item.line, note))

    if task.status not in FINISHED:
        queue.change(task.id, source=replace(source, mark_held=item.state == "held"))
        if task.goal:
            completion.complete_goal_if_done(queue, task.id)


def _can_be_held(queue: Queue, task: Task) -> bool:
    """Return whether a mark may hold the task: it is not being pushed, failed or held itself."""
    if task.status in ACTIVE:
        return not steering.is_being_pushed(queue, task.id)
    return task.status == "pending" or task.hold == HeldByGoal()


def forget_box(queue: Queue, task_id: int, document: Document) -> None:
    """Update the tasks' lines after we removed this task's box, and take in no other edits."""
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
