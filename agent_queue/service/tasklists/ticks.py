"""Ticking boxes: in the commit that lands a task, or else on disk."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import TaskFile
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import due_ticks, sync
from agent_queue.core.tasklists.matching import has_no_tick, source_of
from agent_queue.core.tasks import undoing
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.text import digest
from agent_queue.git import checkout_facts
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists.list_paths import path_of
from agent_queue.system import files
from agent_queue.system.locks import locked
from agent_queue.taskfile import marks, outline, reader

log = logging.getLogger(__name__)


class Ticked(NamedTuple):
    """Tells what came of ticking boxes in one file."""

    found: list[int]  # the tasks whose boxes are there
    digest_before: str
    digest_after: str


def by_file(tasks: Sequence[Task]) -> dict[str, list[Task]]:
    """Group the tasks by the list that each came from, leaving out those that came from none."""
    grouped = defaultdict(list)
    for task in tasks:
        if task.source:
            grouped[task.source.file].append(task)
    return grouped


def tick_text(queue: Queue, text: str, name: str, tasks: Sequence[Task]) -> tuple[str, list[int]]:
    """Return the list with these tasks ticked, and the ids of those whose boxes were found."""
    options = queue.ledger.task_files.get(name, TaskFile())
    try:
        ticked, found = marks.tick(text, name, options, [source_of(task).anchor for task in tasks])
    except (QueueError, UnicodeError):
        return text, []
    return ticked, [task.id for task, is_found in zip(tasks, found, strict=True) if is_found]


def tick_file(queue: Queue, path: Path, name: str, tasks: Sequence[Task]) -> Ticked:
    """Tick the tasks' boxes in a file, and start again if the user saves it at the same moment."""
    try:
        while True:
            text = files.read_text(path, outline.MAX_BYTES, errors="surrogateescape")
            ticked, found = tick_text(queue, text, name, tasks)
            if ticked == text or files.edit_text(path, text, ticked):
                return Ticked(found, digest(text), digest(ticked))
    except (QueueError, PermissionError):
        return Ticked([], "", "")


def after_landing(project: Project, target: str, undone: Iterable[int]) -> None:
    """Tick the boxes of what has landed on the target, and clear those of the tasks it undid.

    The caller holds the checkout's lock, so that whoever waits for the landing sees the boxes too.
    """
    _tick_due(project, (), target)
    for task_id in undone:
        _untick(project, task_id, target)


def tick_on_disk(project: Project, completed_here: Collection[int]) -> None:
    """Make the ticks that are due in the checkout, and tell the user of those that were missed."""
    with locked(project.checkout_lock):
        _tick_due(project, completed_here, None)


def _tick_due(project: Project, completed_here: Collection[int], target: str | None) -> None:
    """Make the ticks. Those of another clone's list stay due until that clone has made them too."""
    queue = project.store.read()
    due = due_ticks.due(queue, project.clone, completed_here)
    ours = [task for task in due if _is_ours_to_tick(project, task)]
    lists = by_file(due)
    elsewhere = [name for name in lists if _is_on_another_branch(project, name, target)]

    ticked = {}
    found = {task.id for task in due if has_no_tick(source_of(task).anchor)}
    for name, tasks in lists.items():
        if name not in elsewhere:
            ticked[name] = tick_file(queue, path_of(project.main, name), name, tasks)
            found.update(ticked[name].found)

    def record(queue: Queue) -> None:
        for task in ours:
            due_ticks.record(queue, task.id, task.id in found)
        for name, each in ticked.items():
            due_ticks.keep_in_sync(queue, name, each.digest_before, each.digest_after)

    project.store.update(record)

    for task in ours:
        if task.id in found:
            continue
        if source_of(task).file in elsewhere:
            log.info("Task %d is not ticked, since the checkout is not on the target", task.id)
            project.notify(
                f"Task {task.id} is done. "
                "Its box is ticked when you next sync the list on the target."
            )
        else:
            log.info("Task %d is not ticked, since its box was not found or is read-only", task.id)
            project.notify(missed_note(task))


def untick_on_disk(project: Project, task_id: int) -> None:
    """Clear the box of a reopened task, and those of the goals that opened with it."""
    with locked(project.checkout_lock):
        _untick(project, task_id)


def _untick(project: Project, task_id: int, target: str | None = None) -> None:
    queue = project.store.read()
    for name, tasks in by_file(undoing.to_untick(queue, task_id)).items():
        if not _is_on_another_branch(project, name, target):
            untick_file(queue, path_of(project.main, name), name, tasks)


def untick_file(queue: Queue, path: Path, name: str, tasks: Sequence[Task]) -> None:
    """Clear the tasks' boxes in a file, if that can be done."""
    options = queue.ledger.task_files.get(name, TaskFile())
    anchors = [source_of(task).anchor for task in tasks]
    with suppress(QueueError, PermissionError, UnicodeError):  # A tick that stays is not believed.
        text = files.read_text(path, outline.MAX_BYTES, errors="surrogateescape")
        files.edit_text(path, text, marks.untick(text, name, options, anchors))


def make_up_missed(project: Project) -> None:
    """Try again to make the ticks that were missed.

    The checkout may be back on the target, with a list that has not changed and so is not synced.
    """
    queue = project.store.read()
    missed = [task for task in queue.tasks.values() if task.source and task.source.tick == "missed"]
    ours = [task for task in missed if due_ticks.is_ours(task, project.clone)]

    for name, tasks in by_file(ours).items():
        with locked(project.checkout_lock):
            if _is_on_another_branch(project, name, None):
                continue
            ticked = tick_file(queue, path_of(project.main, name), name, tasks)
            for task_id in ticked.found:
                project.store.update(partial(due_ticks.record, task_id=task_id))


def repeat_in_edited_lists(project: Project, target: str, task_ids: Sequence[int]) -> None:
    """Tick landed tasks in the checkout too, if it is on the target.

    The user may have moved a box, so that the commit's tick did not reach it in their copy.
    """
    queue = project.store.read()
    if not project.main or checkout_facts.branch_of(project.main) != target:
        return

    landed = [queue.get(task_id) for task_id in task_ids]
    for name, tasks in by_file(landed).items():
        tick_file(queue, path_of(project.main, name), name, tasks)


def _is_on_another_branch(project: Project, name: str, target: str | None) -> bool:
    """Return whether the list is tracked, and the checkout is on a branch other than the target.

    A tick in that branch's version of the list would be an edit that the user never made.
    """
    if not project.main or is_outside(name):
        return False
    git = project.repository.git
    is_tracked = git.paths("ls-files", "--", f":(literal){name}")
    if not is_tracked:
        return False
    return git.current_branch() != (target or project.destination.target)


def _is_ours_to_tick(project: Project, task: Task) -> bool:
    """Return whether this clone settles the task's tick.

    In a shared queue, a list that belongs to no one clone is left to the clones that have it.
    """
    if not due_ticks.is_ours(task, project.clone):
        return False
    source = source_of(task)
    if not project.is_shared or source.clone:
        return True
    return path_of(project.main, source.file).exists()


def missed_note(task: Task) -> str:
    """Return the message that tells the user that a finished task's box was not ticked."""
    why = "it was removed or changed too much, or the checkout is on another branch"
    return f"Task {task.id} is done, but its box in {source_of(task).file} was not ticked: {why}."


def remove_item(project: Project, task: Task) -> None:
    """Delete the task's item from its list, for `complete --clean`."""
    if task.source is None or task.source.gone:
        return
    name = task.source.file
    path = path_of(project.main, name)

    with locked(project.checkout_lock):
        options = project.store.read().ledger.task_files.get(name, TaskFile())
        text = files.read_text(path, outline.MAX_BYTES) if path.is_file() else ""
        cleaned = marks.remove(text, name, options, task.source.anchor)
        if cleaned is None or not files.edit_text(path, text, cleaned):
            project.notify(
                f"Task {task.id} was not removed from {name}: "
                "its line is unclear, or open tasks need it."
            )
            return

        document = reader.read(cleaned, name, options)
        project.store.update(lambda queue: sync.forget_box(queue, task.id, document))
