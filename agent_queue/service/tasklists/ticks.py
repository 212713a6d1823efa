"""Ticking boxes: in the commit that lands a task, or else on disk."""

from collections import defaultdict
from collections.abc import Collection, Sequence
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
from agent_queue.service.tasklists import list_paths
from agent_queue.system import files
from agent_queue.system.locks import locked
from agent_queue.taskfile import marks, outline, reader


class Ticked(NamedTuple):
    found: list[int]  # the tasks whose boxes are there
    digest_before: str
    digest_after: str


def by_file(tasks: Sequence[Task]) -> dict[str, list[Task]]:
    grouped = defaultdict(list)
    for task in tasks:
        if task.source:
            grouped[task.source.file].append(task)
    return grouped


def tick_text(queue: Queue, text: str, name: str, tasks: Sequence[Task]) -> tuple[str, list[int]]:
    """The list with these tasks ticked, and those of them whose boxes were found."""
    options = queue.ledger.task_files.get(name, TaskFile())
    try:
        ticked, found = marks.tick(text, name, options, [source_of(task).anchor for task in tasks])
    except (QueueError, UnicodeError):
        return text, []
    return ticked, [task.id for task, is_found in zip(tasks, found, strict=True) if is_found]


def tick_file(queue: Queue, path: Path, name: str, tasks: Sequence[Task]) -> Ticked:
    try:
        while True:
            text = files.read_text(path, outline.MAX_BYTES, errors="surrogateescape")
            ticked, found = tick_text(queue, text, name, tasks)
            if ticked == text or files.edit_text(path, text, ticked):
                return Ticked(found, digest(text), digest(ticked))
    except (QueueError, PermissionError):
        return Ticked([], "", "")


def tick_on_disk(
    project: Project, completed_here: Collection[int] = (), target: str | None = None
) -> None:
    """Settle the ticks that are due. Those of another clone's list stay due until that clone has made them too."""
    with locked(project.folder / "checkout.lock"):
        queue = project.store.read()
        due = due_ticks.due(queue, project.clone, completed_here)
        ours = [
            task
            for task in due
            if due_ticks.is_ours(task, project.clone) and _has_list(project, task)
        ]
        lists = by_file(due)
        elsewhere = [name for name in lists if _is_on_another_branch(project, name, target)]
        ticked = {
            name: tick_file(queue, list_paths.path_of(project, name), name, tasks)
            for name, tasks in lists.items()
            if name not in elsewhere
        }
        found = {task_id for each in ticked.values() for task_id in each.found}
        found |= {task.id for task in due if has_no_tick(source_of(task).anchor)}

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
            project.notify(
                f"Task {task.id} is done. Its box is ticked when you next sync the list on the target."
            )
        else:
            project.notify(missed_note(task))


def untick_on_disk(project: Project, task_id: int) -> None:
    """The task's box, and those of the goals that opened with it."""
    queue = project.store.read()
    for name, tasks in by_file(undoing.to_untick(queue, task_id)).items():
        with locked(project.folder / "checkout.lock"):
            if not _is_on_another_branch(project, name, None):
                untick_file(queue, list_paths.path_of(project, name), name, tasks)


def untick_file(queue: Queue, path: Path, name: str, tasks: Sequence[Task]) -> None:
    options, anchors = (
        queue.ledger.task_files.get(name, TaskFile()),
        [source_of(task).anchor for task in tasks],
    )
    with suppress(QueueError, PermissionError, UnicodeError):  # a tick that stays is not believed
        text = files.read_text(path, outline.MAX_BYTES, errors="surrogateescape")
        files.edit_text(path, text, marks.untick(text, name, options, anchors))


def make_up_missed(project: Project) -> None:
    """The checkout may be back on the target, with a list that has not changed and so is not synced."""
    queue = project.store.read()
    missed = [task for task in queue.tasks.values() if task.source and task.source.tick == "missed"]
    for name, tasks in by_file(
        [task for task in missed if due_ticks.is_ours(task, project.clone)]
    ).items():
        with locked(project.folder / "checkout.lock"):
            if not _is_on_another_branch(project, name, None):
                for task_id in tick_file(
                    queue, list_paths.path_of(project, name), name, tasks
                ).found:
                    project.store.update(partial(due_ticks.record, task_id=task_id))


def repeat_in_edited_lists(project: Project, target: str, task_ids: Sequence[int]) -> None:
    """The user may have moved a box, so that the commit's tick did not reach it in their copy."""
    queue = project.store.read()
    if project.main and checkout_facts.branch_of(project.main) == target:
        for name, tasks in by_file([queue.get(task_id) for task_id in task_ids]).items():
            tick_file(queue, list_paths.path_of(project, name), name, tasks)


def _is_on_another_branch(project: Project, name: str, target: str | None) -> bool:
    """A tick in that branch's version of the list would be an edit that the user never made."""
    if not project.main or is_outside(name):
        return False
    git = project.repository.git
    is_tracked = git.paths("ls-files", "--", f":(literal){name}")
    return bool(is_tracked) and git.current_branch() != (target or project.destination.target)


def _has_list(project: Project, task: Task) -> bool:
    source = source_of(task)
    return (
        not project.is_shared
        or bool(source.clone)
        or list_paths.path_of(project, source.file).exists()
    )


def missed_note(task: Task) -> str:
    why = "it was removed or changed too much, or the checkout is on another branch"
    return f"Task {task.id} is done, but its box in {source_of(task).file} was not ticked: {why}."


def remove_item(project: Project, task: Task) -> None:
    """For `complete --clean`."""
    if task.source is None or task.source.gone:
        return
    name, path = task.source.file, list_paths.path_of(project, task.source.file)
    with locked(project.folder / "checkout.lock"):
        options = project.store.read().ledger.task_files.get(name, TaskFile())
        text = files.read_text(path, outline.MAX_BYTES) if path.is_file() else ""
        cleaned = marks.remove(text, name, options, task.source.anchor)
        if cleaned is None or not files.edit_text(path, text, cleaned):
            project.notify(
                f"Task {task.id} was not removed from {name}: its line is unclear, or open tasks need it."
            )
            return
        document = reader.read(cleaned, name, options)

        project.store.update(lambda queue: sync.forget_box(queue, task.id, document))
