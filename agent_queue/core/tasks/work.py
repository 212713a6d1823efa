"""Where a task's work is, and what became of it."""

from agent_queue.core.queue import Queue


def note_rescue(queue: Queue, task_id: int | None, ref: str) -> None:
    queue.log("rescued", task_id, detail=ref)


def note_set_aside(queue: Queue, task_id: int | None, where_and_why: str) -> None:
    queue.log("set_aside", task_id, detail=where_and_why)
