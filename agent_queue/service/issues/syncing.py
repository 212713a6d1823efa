"""This module implements `add-issues`, and keeps the queue in step with the issues afterwards."""

import logging
from collections.abc import Collection, Sequence
from functools import lru_cache

from agent_queue.core.issues import intake
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import listing
from agent_queue.service import transaction
from agent_queue.service.forge import access, following
from agent_queue.service.issues.reading import ALL, Reader
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


def add(
    project: Project, numbers: Collection[int], labels: Sequence[str], draft: Queue | None = None
) -> list[Task]:
    """Queue the issues with these numbers or labels, and return the new tasks.

    With nothing named, this syncs what was asked for before, or else takes all open issues. With
    a `draft`, only that copy of the queue changes.
    """
    queue = draft or project.store.read()
    if not numbers and not labels:
        labels = queue.ledger.issues.labels if queue.ledger.issues else [ALL]
    reader = Reader(access.forge_of(project).issues, queue, labels, numbers)
    reader.read_all()
    closed = [number for number in numbers if not reader.readings[number].issue.is_open]
    for number in closed:
        project.notify(f"#{number} is closed, so it is left out.")

    result = _take_in(project, draft, reader) if draft else _apply(project, reader)
    open_count = sum(each.issue.is_open for each in reader.readings.values())
    project.notify(f"issues: {open_count} open; {len(result.added)} new")
    queue = draft or project.store.read()
    return [queue.get(task_id) for task_id in result.added]


def follow(project: Project, labels: Sequence[str], reads_all: bool) -> None:
    """Bring the queue up to date with its issues. New ones are taken only with these labels."""
    queue = project.store.read()
    if queue.ledger.issues is None:
        return
    reader = Reader(access.forge_of(project).issues, queue, labels)
    if reads_all:
        reader.read_all()
    else:
        reader.read_changes(queue.ledger.issues.read_until)
    if reader.readings or reader.gone or reader.read_until > queue.ledger.issues.read_until:
        _apply(project, reader)


def _apply(project: Project, reader: Reader) -> intake.IntakeResult:
    """Commit to the stored queue what the reader has found."""
    closed = [number for number, each in reader.readings.items() if not each.issue.is_open]
    # The merge of a task's pull request may have closed its issue, which must not cancel it.
    if any(reader.known[number].awaits_merge for number in closed if number in reader.known):
        following.look(project)

    result = transaction.decide(project, lambda queue: _take_in(project, queue, reader))
    if result.added:
        log.info("New tasks were queued from issues: %s", listing(result.added))
    if result.notes:
        _log_notes(tuple(result.notes))
    return result


@lru_cache
def _log_notes(notes: tuple[str, ...]) -> None:
    """Log a sync's notes once, although each poll may make the same ones again."""
    log.info("Syncing issues: %s", "; ".join(notes))


def _take_in(project: Project, queue: Queue, reader: Reader) -> intake.IntakeResult:
    """Change the queue to match what the reader has found, and tell the user the notes."""
    intake.note_sources(queue, reader.labels, reader.read_until)
    outcome = intake.sync(queue, list(reader.readings.values()), reader.gone)
    for note in outcome.notes:
        project.notify_once(note)
    return outcome
