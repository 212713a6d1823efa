"""Turning work that is under way to a task's new text."""

import re

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Publishing
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Task, Wording
from agent_queue.core.numbering import without_number
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.text import clipped

KEPT_NOTES = 12


def meaning(task: Task) -> str:
    """Return the task's text without what renumbering, wrapping or ticking its list changes."""
    return meaning_of(task.title, task.description)


def meaning_of(title: str, description: str) -> str:
    """Return a title and description as one line, without task numbers and check boxes."""
    text = f"{without_number(title)}\n{description}"
    text = re.sub(r"\bT\d{3}\b|\[[ xX]\]", "", text)
    return " ".join(text.split())


def is_being_pushed(queue: Queue, task_id: int) -> bool:
    """Return whether the task's last push is under way, so that it is too late to stop it."""
    ours = (landing for landing in queue.open_landings() if landing.request.task == task_id)
    return any(isinstance(landing.state, Publishing) for landing in ours)


def add_note(queue: Queue, task_id: int, note: str) -> Task:
    """Add a note for the task's next agent. Even finished work then goes to an agent again."""
    task = queue.get(task_id)
    notes = (*task.notes, note)[-KEPT_NOTES:]
    return queue.change(task_id, notes=notes, work=replace(task.work, finished_head=None))


def redirect(queue: Queue, task_id: int, why: str) -> None:
    """Send a task that is under way, or in the inbox, back to an agent with its new text.

    The runner starts its agent again. A worker cannot be reached, so it keeps its claim and is told
    when it submits its work.
    """
    task = queue.get(task_id)
    if not (task.status in ACTIVE or task.needs):
        return
    queue.log("redirected", task_id, detail=why)
    transition(queue, task_id, "pending", reason=why, despite_goals=task.claim is not None)
    if task.claim and not task.is_runners:
        transition(queue, task_id, "in-progress", claim=task.claim)
        queue.change(task_id, work=replace(task.work, unread=True))


def rewording_warning(task: Task, fields: Wording) -> str | None:
    """Return what these fields would interrupt, if they would send the task back to an agent."""
    title = fields.get("title", task.title)
    if meaning_of(title, fields.get("description", task.description)) == meaning(task):
        return None

    consequence = f"With the new text, task {task.id} goes back to an agent"
    if task.needs:
        return f"{consequence}, and no longer waits for your {task.needs.kind}."
    if task.status in ACTIVE:
        return f"{consequence}, which must make the work so far fit it."
    return None


def tell_worker(queue: Queue, task_id: int) -> QueueError:
    """Mark the task's new text as read, and return the error that shows it to its worker."""
    task = queue.get(task_id)
    queue.change(task_id, work=replace(task.work, unread=False))
    text = "\n".join(filter(None, (task.title, clipped(task.description, 10_000), *task.notes)))
    message = f"Task {task_id} has changed since you were given it. It now reads:\n{text}"
    return QueueError(
        "task_changed", message, "make your work fit that, then run the same command again"
    )
