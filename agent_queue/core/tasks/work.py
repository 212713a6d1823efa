"""Where a task's work is, and what became of it."""

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.text import unique


def note_rescue(queue: Queue, task_id: int | None, ref: str) -> None:
    """Record in the history that work was saved under this ref."""
    queue.log("rescued", task_id, detail=ref)


def note_set_aside(queue: Queue, task_id: int | None, where_and_why: str) -> None:
    """Record in the history that work was set aside, with where and why."""
    queue.log("set_aside", task_id, detail=where_and_why)


def record_place(queue: Queue, task_id: int, token: str, place: Work) -> Task:
    """Record where the task's present owner works: its clone, branch, worktree and base.

    A place has a first base only if the work starts afresh there.
    """
    task = queue.get(task_id)
    authorise(task, Caller(token))
    work = replace(
        task.work,
        clone=place.clone,
        branch=place.branch,
        worktree=place.worktree,
        base=place.base,
        first_base=place.first_base or task.work.first_base or place.base,
        confined=task.work.confined or place.confined,
        resumed_from=unique((*task.work.resumed_from, *place.resumed_from)),
        pushing=None,
    )
    return queue.change(task_id, work=work)
