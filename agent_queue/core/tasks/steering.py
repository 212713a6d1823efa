"""Turning work that is under way to a task's new text."""

import re

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Publishing
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Task
from agent_queue.core.numbering import without_number
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.text import clipped

KEPT_NOTES = 12


def meaning(task: Task) -> str:
    """Its text without what changes when a list is renumbered, wrapped or has a step ticked."""
    return meaning_of(task.title, task.description)


def meaning_of(title: str, description: str) -> str:
    text = f"{without_number(title)}\n{description}"
    text = re.sub(r"\bT\d{3}\b|\[[ xX]\]", "", text)
    return " ".join(text.split())


def is_being_pushed(queue: Queue, task_id: int) -> bool:
    """Then it is too late to stop it."""
    ours = (landing for landing in queue.open_landings() if landing.request.task == task_id)
    return any(isinstance(landing.state, Publishing) for landing in ours)


def add_note(queue: Queue, task_id: int, note: str) -> Task:
    """Finished work goes to an agent again, which must see the note."""
    task = queue.get(task_id)
    notes = (*task.notes, note)[-KEPT_NOTES:]
    return queue.change(task_id, notes=notes, work=replace(task.work, finished_head=None))


def redirect(queue: Queue, task_id: int, why: str) -> None:
    """The runner starts its agent again. A worker cannot be reached, so it is told when it hands its work in."""
    task = queue.get(task_id)
    if not (task.status in ACTIVE or task.needs):
        return
    queue.log("redirected", task_id, detail=why)
    transition(queue, task_id, "pending", reason=why, despite_goals=task.claim is not None)
    if task.claim and not task.is_runners:
        transition(queue, task_id, "in-progress", claim=task.claim)
        queue.change(task_id, work=replace(task.work, unread=True))


def tell_worker(queue: Queue, task_id: int) -> QueueError:
    task = queue.get(task_id)
    queue.change(task_id, work=replace(task.work, unread=False))
    text = "\n".join(filter(None, (task.title, clipped(task.description, 10_000), *task.notes)))
    message = f"Task {task_id} has changed since you were given it. It now reads:\n{text}"
    return QueueError(
        "task_changed", message, "make your work fit that, then run the same command again"
    )
