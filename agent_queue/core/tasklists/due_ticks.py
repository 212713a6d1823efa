"""Which boxes are still to be ticked on disk, and whose that is to do."""

from collections.abc import Collection

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists.matching import source_of


def due(queue: Queue, clone: str, completed_here: Collection[int]) -> list[Task]:
    """The ticks of this clone's lists, and those of tasks that it has just completed."""
    tasks = (task for task in queue.tasks.values() if task.source and task.source.tick == "due")
    return [task for task in tasks if is_ours(task, clone) or task.id in completed_here]


def is_ours(task: Task, clone: str) -> bool:
    """One that was queued before the queue was shared is that of any clone that has the list."""
    return not clone or source_of(task).clone in ("", clone)


def record(queue: Queue, task_id: int, was_ticked: bool = True) -> None:
    source = source_of(queue.get(task_id))
    queue.change(task_id, source=replace(source, tick=None if was_ticked else "missed"))
    if not was_ticked:
        queue.log("tick_missed", task_id, detail=source.file)


def keep_in_sync(queue: Queue, file: str, digest_before: str, digest_after: str) -> None:
    """Our own ticks are no news, so a list that was in sync before them need not be read again."""
    known = queue.ledger.task_files.get(file)
    if known and known.digest == digest_before:
        queue.ledger.task_files[file] = replace(known, digest=digest_after)
