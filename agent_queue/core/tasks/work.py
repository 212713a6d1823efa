"""Where a task's work is, and what became of it."""

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.text import unique


def note_rescue(queue: Queue, task_id: int | None, ref: str) -> None:
    queue.log("rescued", task_id, detail=ref)


def note_set_aside(queue: Queue, task_id: int | None, where_and_why: str) -> None:
    queue.log("set_aside", task_id, detail=where_and_why)


def record_place(queue: Queue, task_id: int, token: str, place: Work) -> Task:
    """Where the present owner works: its clone, branch, worktree and base."""
    task = queue.get(task_id)
    authorise(task, Caller(token))
    work = replace(
        task.work, clone=place.clone, branch=place.branch, worktree=place.worktree, base=place.base
    )
    work = replace(work, confined=work.confined or place.confined)
    return queue.change(
        task_id, work=replace(work, resumed_from=unique((*work.resumed_from, *place.resumed_from)))
    )
