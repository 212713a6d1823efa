"""Which boxes are still to be ticked on disk, and whose that is to do."""

from collections.abc import Collection

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists.matching import source_of


def due(queue: Queue, clone: str, completed_here: Collection[int]) -> list[Task]:
    """Return the tasks that this clone should tick: its lists', and those it just completed."""
    tasks = (task for task in queue.tasks.values() if task.source and task.source.tick == "due")
    return [task for task in tasks if is_ours(task, clone) or task.id in completed_here]


def is_ours(task: Task, clone: str) -> bool:
    """Return whether the task's list is this clone's to tick.

    A task that was queued before the queue was shared belongs to any clone that has the list.
    """
    return not clone or source_of(task).clone in ("", clone)


def record(queue: Queue, task_id: int, was_ticked: bool = True) -> None:
    """Record that the task's box has been ticked, or that the tick was missed."""
    source = source_of(queue.get(task_id))
    queue.change(task_id, source=replace(source, tick=None if was_ticked else "missed"))
    if not was_ticked:
        queue.log("tick_missed", task_id, detail=source.file)


def keep_in_sync(queue: Queue, file: str, digest_before: str, digest_after: str) -> None:
    """Note the list's digest after our own ticks, if it was in sync before them.

    Those ticks are no news, so the list need not be read again.
    """
    known = queue.ledger.task_files.get(file)
    if known and known.digest == digest_before:
        queue.ledger.task_files[file] = replace(known, digest=digest_after)
