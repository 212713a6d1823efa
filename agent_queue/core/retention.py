"""Which finished tasks leave the working set, so that a claim costs the same after a year."""

from agent_queue.core.issues import outbox
from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

KEPT_FINISHED = 200
KEPT_FOR_NOTES = 150  # Briefs never read the archive.


def retire(queue: Queue) -> list[Task]:
    """Take old finished tasks out of the queue, and return them for the archive.

    A task stays while an unfinished one refers to it, or its tick or its issue is yet to be
    written.
    """
    finished = [task for task in queue.tasks.values() if task.status in FINISHED]
    if len(finished) < 2 * KEPT_FINISHED:
        return []

    unfinished = {task.id: task for task in queue.tasks.values() if task.status not in FINISHED}
    needed = {other for task in unfinished.values() for other in (*task.depends_on, task.parent)}
    needed.update(queue.ledger.owed_ticks)
    needed.update(task.id for task, _ in outbox.due(queue))

    finished.sort(key=lambda task: task.updated_at)
    if unfinished:
        with_notes = [task.id for task in finished if task.work.account.notes]
        needed.update(with_notes[-KEPT_FOR_NOTES:])
    retired = [
        task
        for task in finished[:-KEPT_FINISHED]
        if task.id not in needed
        and task.parent not in unfinished
        and not (task.source and task.source.tick == "due")
    ]
    for task in retired:
        del queue.tasks[task.id]
        queue.ledger.archived[task.status] = queue.ledger.archived.get(task.status, 0) + 1
    return retired
