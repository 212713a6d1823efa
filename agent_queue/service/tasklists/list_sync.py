"""Importing task files, and keeping the queue in step with them."""

import time
from collections.abc import Sequence
from itertools import groupby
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
from agent_queue.service.project.context import Project
from agent_queue.service.project.person import is_person
from agent_queue.service.tasklists import clone_copies, ticks
from agent_queue.service.tasklists.list_paths import name_of, path_of
from agent_queue.system import files
from agent_queue.taskfile import outline, reader, refusal


class Reading(NamedTuple):
    name: str
    options: TaskFile
    text: str
    document: Document
    before: Document | None = None  # in a shared queue: what it has heard of this clone's copy


def read(project: Project, name: str, options: TaskFile) -> Reading:
    text = files.read_text(path_of(project, name), outline.MAX_BYTES)
    branch = checkout_facts.branch_of(project.main) if project.main else None
    options = replace(options, digest=digest(text), branch=branch, read_at=time.time())
    reading = Reading(name, options, text, _document(text, name, options))
    if not project.is_shared or not project.main:
        return reading
    if known := project.store.read().ledger.task_files.get(name):
        reading = reading._replace(
            before=_document(clone_copies.baseline(project, name, known), name, known)
        )
    return reading._replace(
        options=replace(reading.options, commit=clone_copies.published_commit(project))
    )


def _document(text: str, name: str, options: TaskFile) -> Document:
    document = reader.read(text, name, options)
    if options.queued_by_agent:
        for item in document.items:
            item.may_change = ()
    return document


def read_all(
    project: Project, paths: Sequence[Path], unit: str | None, order: str | None
) -> list[Reading]:
    """The lists that a user has named. One that is new to us is refused if it has no tasks, or is unclear."""
    queue = project.store.read()
    readings = []
    for name, path in {name_of(project, path): path for path in paths}.items():
        earlier = queue.ledger.task_files.get(name, TaskFile(queued_by_agent=True))
        # A list becomes a person's when one names it, and stays so.
        by_agent = earlier.queued_by_agent and not is_person(project)
        options = TaskFile(
            unit=unit or earlier.unit, order=order or earlier.order, queued_by_agent=by_agent
        )
        readings.append(read(project, name, options))
        document = readings[-1].document
        if (
            not document.items and name not in queue.ledger.task_files
        ):  # one that was queued may have been emptied
            raise refusal.no_tasks(str(path), document)
        if document.doubt and not _is_queued(queue, name, document):
            raise refusal.unclear(str(path), document.doubt)
    return readings


def _is_queued(queue: Queue, name: str, document: Document) -> bool:
    titles = {source_of(task).anchor.title for task in sync.tasks_from(queue, name)}
    return any(item.title in titles for item in document.items)


def take_in(queue: Queue, project: Project, readings: Sequence[Reading]) -> list[sync.SyncResult]:
    outcomes = []
    missing = [each for each in kept_here(project, queue) if not path_of(project, each).exists()]
    for name, options, _, document, before in readings:
        sync.rename_source(
            queue, str(path_of(project, name)), name
        )  # an imported queue has its full path
        sync.follow_rename(queue, missing, name, document)
        outcomes.append(sync.sync(queue, name, options, document, project.clone, before))
    for reading, outcome in zip(readings, outcomes, strict=True):
        outcome.notes.extend(sync.unknown_dependencies(queue, reading.name))
    return outcomes


def sync_readings(
    project: Project, readings: Sequence[Reading], draft: Queue | None
) -> tuple[list[sync.SyncResult], Queue]:
    """With a `draft`, only that snapshot changes."""

    def decision(queue: Queue) -> tuple[list[sync.SyncResult], Queue]:
        return take_in(queue, project, readings), queue

    if draft:
        return decision(draft)
    synced = project.store.update(decision)
    if due_ticks.due(synced[1], project.clone, synced[1].changed):
        ticks.tick_on_disk(project, synced[1].changed)
    for reading in readings if project.is_shared else ():
        clone_copies.remember(project, reading.name, reading.text)
    return synced


def add_files(
    project: Project,
    paths: Sequence[Path],
    unit: str | None = None,
    order: str | None = None,
    draft: Queue | None = None,
) -> list[Task]:
    """Returns the new tasks."""
    readings = read_all(project, paths, unit, order)
    outcomes, queue = sync_readings(project, readings, draft)
    for reading, outcome in zip(readings, outcomes, strict=True):
        for line in _account(reading.name, reading.document, outcome):
            project.notify(line)
        if reading.options.queued_by_agent and "(may-change" in reading.text.lower():
            project.notify("  its may-change marks count only once a person has run add-file on it")
    return [queue.tasks[task_id] for outcome in outcomes for task_id in outcome.added]


def _account(name: str, document: Document, outcome: sync.SyncResult) -> list[str]:
    lines = [
        f"{name}: {document.kind} list, unit {document.unit}, order {document.order}; {len(outcome.added)} new"
    ]
    if document.doubt:
        lines.append(f"  check this reading: {document.doubt}")
    notes = [*document.skipped, *outcome.notes]
    notes += [(item.line, "already done") for item in document.items if item.state == "done"]
    notes += [
        (item.line, f"held: {item.held_because}") for item in document.items if item.state == "held"
    ]
    by_reason: dict[str, list[int]] = {}
    for line, why in sorted(notes):
        by_reason.setdefault(why, []).append(line)
    lines += [f"  line {_ranges(numbers)}: {why}" for why, numbers in by_reason.items()]
    for why in dict.fromkeys(why for _, why in outcome.changes):
        lines.append(
            f"  task {listing(task_id for task_id, other in outcome.changes if other == why)}: {why}"
        )
    return lines


def _ranges(numbers: list[int]) -> str:
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])
    ]
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def kept_here(project: Project, queue: Queue) -> list[str]:
    """The task files that this clone has, or has had."""
    return [
        name
        for name in queue.ledger.task_files
        if not project.is_shared
        or path_of(project, name).exists()
        or clone_copies.last_synced(project, name)
    ]


def changed_files(project: Project, queue: Queue) -> list[Reading]:
    """Files that differ from their last sync. One that cannot be read is left alone: it may be half saved."""
    if project.main and fast_forward.is_half_done(project.root):
        return []
    readings = []
    for name in kept_here(project, queue):
        options = queue.ledger.task_files[name]
        try:
            text = files.read_text(path_of(project, name), outline.MAX_BYTES)
            is_same = (
                text == clone_copies.last_synced(project, name)
                if project.is_shared
                else digest(text) == options.digest
            )
            if not is_same:
                _require_same_branch(project, name, options)
                _require_not_stashed(project, name, options)
                readings.append(read(project, name, options))
        except QueueError as error:
            project.notify_once(f"Not synced: {error.message}")
    return readings


def sync_if_it_steers(project: Project, task: Task) -> None:
    """Take in the task's list if that rewords, marks, holds or removes the task. Other edits wait for `add-file`."""
    draft = project.store.read()
    before = _what_steers(draft, task)
    readings = [
        each
        for each in changed_files(project, draft)
        if task.source and each.name == task.source.file
    ]
    try:
        after = sync_readings(project, readings, draft)[1].get(task.id)
    except QueueError as error:
        project.notify_once(f"Not synced: {error.message}")
        return
    if _what_steers(draft, after) != before:
        sync_readings(project, readings, None)


def _what_steers(queue: Queue, task: Task) -> tuple[object, ...]:
    reviews = {member.review for member in graph.lineage(queue, task)} - {None}
    return meaning(task), task.status, reviews, graph.permitted_globs(queue, task)


def _require_same_branch(project: Project, name: str, options: TaskFile) -> None:
    """Another branch's version of a list says nothing about what the user wants done."""
    if (
        not project.main
        or is_outside(name)
        or (here := checkout_facts.branch_of(project.main)) == options.branch
    ):
        return
    is_tracked = project.repository.git.paths("ls-files", "--", f":(literal){name}")
    if is_tracked and not (project.clone and here == project.destination.target):
        message = f"{name} was read on {options.branch}, and the checkout has left that. To go by this one: add-file"
        raise QueueError("other_branch", message)


def _require_not_stashed(project: Project, name: str, options: TaskFile) -> None:
    if not project.main or is_outside(name) or not options.read_at:
        return
    from agent_queue.git import stashes

    git = project.repository.git
    if stashes.holds_edit(git, name, options.read_at) and stashes.is_as_committed(git, name):
        raise QueueError(
            "stashed", f"Your edits to {name} are stashed. To go by it without them: add-file"
        )
