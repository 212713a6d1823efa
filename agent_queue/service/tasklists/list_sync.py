"""Importing task files, and keeping the queue in step with them."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.model.source import TaskFile
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import due_ticks, sync
from agent_queue.core.tasklists.items import Document
from agent_queue.core.tasklists.matching import source_of
from agent_queue.core.tasks import graph
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.tasks.steering import meaning
from agent_queue.core.text import digest, listing
from agent_queue.git import checkout_facts, fast_forward
from agent_queue.git.command import Git
from agent_queue.service.project.context import Project
from agent_queue.service.project.person import is_person
from agent_queue.service.tasklists import clone_copies, ticks
from agent_queue.service.tasklists.list_paths import name_of, path_of
from agent_queue.system import files
from agent_queue.taskfile import outline, reader, refusal

log = logging.getLogger(__name__)

_SECONDS_TO_SAVE = 0.5


class Reading(NamedTuple):
    """Holds a task file as it was read and parsed, ready to be synced."""

    name: str
    options: TaskFile
    text: str
    document: Document
    before: Document | None = None  # in a shared queue: what it has heard of this clone's copy


def read(project: Project, name: str, options: TaskFile, is_new: bool = False) -> Reading:
    """Read and parse a task file, and note when and on which branch it was read."""
    text = _text(project, name)
    if not text:  # An editor that saves in place empties the file first, which would cancel all.
        time.sleep(_SECONDS_TO_SAVE)
        text = _text(project, name)
    branch = checkout_facts.branch_of(project.main) if project.main else None
    options = replace(options, digest=digest(text), branch=branch, read_at=time.time())
    document = _document(text, name, options, is_new)
    options = replace(
        options,
        written_in=document.written_in or options.written_in,
        numbering=document.numbering or options.numbering,
    )
    is_all_boxes = document.items and all(item.line in item.boxes for item in document.items)
    if is_all_boxes and not options.written_in and not options.numbering:
        options = replace(options, written_in="boxes")
    if not project.is_shared or not project.main:
        return Reading(name, options, text, document)

    before = None
    if known := project.store.read().ledger.task_files.get(name):
        before = _document(clone_copies.baseline(project, name, known), name, known)
    commit = clone_copies.published_commit(project.repository, project.destination)
    return Reading(name, replace(options, commit=commit), text, document, before)


def _text(project: Project, name: str) -> str:
    return files.read_text(path_of(project.main, name), outline.MAX_BYTES)


def _document(text: str, name: str, options: TaskFile, is_new: bool = False) -> Document:
    """Parse a list. If an agent queued it, its may-change marks are dropped."""
    document = reader.read(text, name, options, is_new)
    if options.queued_by_agent:
        for item in document.items:
            item.may_change = ()
    return document


def read_all(
    project: Project, paths: Sequence[Path], unit: str | None, order: str | None
) -> list[Reading]:
    """Read the lists that a user has named. Refuse a new one that has no tasks, or is unclear."""
    queue = project.store.read()
    paths_by_name = {name_of(project.main, path): path for path in paths}
    readings = []
    for name, path in paths_by_name.items():
        earlier = queue.ledger.task_files.get(name, TaskFile(queued_by_agent=True))
        queued_as = _queued_as(project, queue, name)
        if queued_as and queued_as != name:
            how = queue.ledger.task_files[queued_as].how_to_read()
            earlier = replace(how, queued_by_agent=True)
        # A list becomes a person's when one names it, and stays so.
        by_agent = earlier.queued_by_agent and not is_person(project)
        options = TaskFile(
            unit=unit or earlier.unit,
            order=order or earlier.order,
            numbering=earlier.numbering,
            queued_by_agent=by_agent,
        )
        if earlier.written_in != "boxes":
            options = replace(options, written_in=earlier.written_in)
        is_new = queued_as is None
        reading = read(project, name, options, is_new)
        if earlier.written_in == "boxes" and not unit:
            reading = _without_leftovers(project, reading)

        document = reading.document
        # A list that was queued before may have been emptied on purpose.
        if not document.items and is_new:
            guessed = reader.read(reading.text, name, TaskFile())
            if guessed.items and guessed.doubt:
                units = reader.units_that_read(reading.text, name)
                raise refusal.unclear(str(path), guessed.doubt, units)
            if unit and guessed.items:
                raise refusal.wrong_unit(str(path), unit)
            raise refusal.no_tasks(str(path), document)
        if document.doubt and not _is_queued(queue, queued_as or name, document):
            units = reader.units_that_read(reading.text, name)
            raise refusal.unclear(str(path), document.doubt, units)
        readings.append(reading)
    return readings


def _queued_as(project: Project, queue: Queue, name: str) -> str | None:
    """Return the name under which the queue knows this list, or None if it is new.

    It is a missing list renamed if it has most of that one's tasks when it is read in the same way.
    """
    if name in queue.ledger.task_files:
        return name

    documents: dict[TaskFile, Document] = {}
    for old in _missing(project, queue):
        how = queue.ledger.task_files[old].how_to_read()
        if how not in documents:
            documents[how] = reader.read(_text(project, name), name, how)
        if sync.has_most_of(queue, old, documents[how]):
            return old
    return None


def _missing(project: Project, queue: Queue) -> list[str]:
    """Return the names of the task files that this clone has had, and has no more."""
    return [name for name in kept_here(project, queue) if not path_of(project.main, name).exists()]


def _without_leftovers(project: Project, guessed: Reading) -> Reading:
    """Read a list of boxes that has lost them all as empty, and name the headings or rows left."""
    items = guessed.document.items
    if any(item.boxes for item in items):
        return guessed
    as_boxes = replace(guessed.options, written_in="boxes", numbering=None)
    reading = read(project, guessed.name, as_boxes)
    if reading.document.items:
        return guessed
    why = "not queued, since this list's tasks were boxes: add one, or rename the file"
    reading.document.skipped = [(item.line, why) for item in items if item.state != "done"]
    return reading


def _is_queued(queue: Queue, name: str, document: Document) -> bool:
    """Return whether any item of this list is in the queue already."""
    titles = {source_of(task).anchor.title for task in sync.tasks_from(queue, name)}
    return any(item.title in titles for item in document.items)


def take_in(queue: Queue, project: Project, readings: Sequence[Reading]) -> list[sync.SyncResult]:
    """Change this queue to match the lists, and return what changed for each of them."""
    missing = _missing(project, queue)

    results = []
    for name, options, _, document, before in readings:
        # An imported queue knows the list by its full path.
        sync.rename_source(queue, str(path_of(project.main, name)), name)
        sync.follow_rename(queue, missing, name, document)
        results.append(sync.sync(queue, name, options, document, project.clone, before))

    # This comes last, since a task may depend on one in a later list.
    for reading, result in zip(readings, results, strict=True):
        result.notes.extend(sync.unknown_dependencies(queue, reading.name))
    return results


def sync_readings(
    project: Project, readings: Sequence[Reading], draft: Queue | None
) -> tuple[list[sync.SyncResult], Queue]:
    """Sync the lists into the stored queue, and return the results and the new queue.

    With a `draft`, only that snapshot changes.
    """

    def decision(queue: Queue) -> tuple[list[sync.SyncResult], Queue]:
        return take_in(queue, project, readings), queue

    if draft:
        return decision(draft)

    results, queue = project.store.update(decision)
    if due_ticks.due(queue, project.clone, queue.changed):
        ticks.tick_on_disk(project, queue.changed)
    if project.is_shared:
        for reading in readings:
            clone_copies.remember(project.folder, project.store, reading.name, reading.text)
    return results, queue


def add_files(
    project: Project,
    paths: Sequence[Path],
    unit: str | None = None,
    order: str | None = None,
    draft: Queue | None = None,
) -> list[Task]:
    """Queue the tasks in these lists, tell the user how each was read, and return the new tasks."""
    readings = read_all(project, paths, unit, order)
    results, queue = sync_readings(project, readings, draft)

    added = []
    for reading, result in zip(readings, results, strict=True):
        for line in _account(reading.name, reading.document, result):
            project.notify(line)
        if reading.options.queued_by_agent and "may-change" in reading.text.lower():
            project.notify("  its may-change marks count only once a person has run add-file on it")
        added += [queue.tasks[task_id] for task_id in result.added]
    return added


def _account(name: str, document: Document, result: sync.SyncResult) -> list[str]:
    """Return lines that tell the user how a list was read, what was skipped and what changed."""
    how = f"{document.kind} list, unit {document.unit}, order {document.order}"
    lines = [f"{name}: {how}; {len(result.added)} new"]
    if document.doubt:
        lines.append(f"  check this reading: {document.doubt}")

    notes = [*document.skipped, *result.notes]
    for item in document.items:
        if item.state == "done":
            notes.append((item.line, "already done"))
        elif item.state == "held":
            notes.append((item.line, f"held: {item.held_because}"))

    for why, numbers in _by_reason(sorted(notes)).items():
        lines.append(f"  line {_ranges(numbers)}: {why}")
    for why, task_ids in _by_reason(result.changes).items():
        lines.append(f"  task {listing(task_ids)}: {why}")
    return lines


def _by_reason(notes: Sequence[tuple[int, str]]) -> dict[str, list[int]]:
    """Group line numbers or task ids under the reason that each one has."""
    grouped: dict[str, list[int]] = {}
    for number, why in notes:
        grouped.setdefault(why, []).append(number)
    return grouped


def _ranges(numbers: list[int]) -> str:
    """Write sorted numbers briefly, so that [1, 2, 3, 7] becomes "1-3, 7"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def kept_here(project: Project, queue: Queue) -> list[str]:
    """Return the names of the task files that this clone has, or has had."""
    return [
        name
        for name in queue.ledger.task_files
        if not project.is_shared
        or path_of(project.main, name).exists()
        or clone_copies.last_synced(project.folder, project.store, name)
    ]


def changed_files(project: Project, queue: Queue) -> list[Reading]:
    """Read the task files that differ from their last sync.

    One that cannot be read is left alone, since it may be half saved. So is one that git changed.
    A finished list may be deleted.
    """
    if project.main and fast_forward.is_half_done(project.root):
        return []

    readings = []
    for name in kept_here(project, queue):
        if not path_of(project.main, name).exists() and not sync.left_to_do(queue, name):
            continue
        options = queue.ledger.task_files[name]
        try:
            if _is_unchanged(project, name, options):
                continue
            if project.main and not is_outside(name):
                _require_same_branch(project, name, options)
                _require_not_stashed(project.repository.git, name, options)
            readings.append(read(project, name, options))
        except QueueError as error:
            project.notify_once(f"Not synced: {error.message}")
    return readings


def _is_unchanged(project: Project, name: str, options: TaskFile) -> bool:
    """Return whether the list on disk is as this clone last synced it."""
    text = _text(project, name)
    if project.is_shared:
        return text == clone_copies.last_synced(project.folder, project.store, name)
    return digest(text) == options.digest


def sync_if_it_steers(project: Project, task: Task) -> None:
    """Sync the task's list if that rewords, marks, holds or removes the task.

    Other edits wait for `add-file`.
    """
    draft = project.store.read()
    before = _what_steers(draft, task)
    own_list = task.source.file if task.source else None
    readings = [each for each in changed_files(project, draft) if each.name == own_list]

    try:
        sync_readings(project, readings, draft)
        after = draft.get(task.id)
    except QueueError as error:
        project.notify_once(f"Not synced: {error.message}")
        return

    if _what_steers(draft, after) != before:
        log.info("Syncing the list of task %d, since an edit to it changes that task", task.id)
        sync_readings(project, readings, None)


def _what_steers(queue: Queue, task: Task) -> tuple[object, ...]:
    """Return all that a list can say about how this task is done, so that it can be compared."""
    reviews = {member.review for member in graph.lineage(queue, task)} - {None}
    return meaning(task), task.status, reviews, graph.permitted_globs(queue, task)


def _require_same_branch(project: Project, name: str, options: TaskFile) -> None:
    """Refuse a tracked list if the checkout has left the branch on which it was read.

    Another branch's version of a list says nothing about what the user wants done.
    """
    here = checkout_facts.branch_of(project.identity.require_main())
    if here == options.branch:
        return
    is_tracked = project.repository.git.paths("ls-files", "--", f":(literal){name}")
    if not is_tracked:
        return
    if project.clone and here == project.destination.target:  # Another clone may have read it.
        return

    message = (
        f"{name} was read on {options.branch}, and the checkout has left that. "
        "To go by this one: add-file"
    )
    raise QueueError("other_branch", message)


def _require_not_stashed(git: Git, name: str, options: TaskFile) -> None:
    """Refuse a list that has changed only because the user's edits to it were stashed."""
    if not options.read_at:
        return
    from agent_queue.git import stashes

    if stashes.holds_edit(git, name, options.read_at) and stashes.is_as_committed(git, name):
        message = f"Your edits to {name} are stashed. To go by it without them: add-file"
        raise QueueError("stashed", message)
