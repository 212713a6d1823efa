"""This module works out what is still to be written on issues.

That follows from the tasks, so it is as durable as they are.
"""

from typing import NamedTuple

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import digest

WRITING_SECONDS = 180  # after which another machine takes over
_MARK = "<!-- agent-queue "


class Ask(NamedTuple):
    """Post the agent's question on the issue."""

    mark: str  # with which the comment begins, so that it is found again after a kill
    text: str


class Close(NamedTuple):
    """Post where the work was done, and close the issue."""

    mark: str
    text: str


class Reopen(NamedTuple):
    """Reopen an issue that we closed, since its task is no longer completed."""


Write = Ask | Close | Reopen


def due(queue: Queue) -> list[tuple[Task, Write]]:
    """Return each write that is due, with its task.

    Blockers come before what they block, since Gitea closes in no other order.
    """
    if queue.ledger.issues is None:
        return []
    found = []
    for task in queue.tasks.values():
        if task.issue is None:
            continue
        write = _write_for(task)
        if write is not None:
            found.append((task, write))
    return sorted(found, key=lambda each: _closing_order(each[0]))


def _closing_order(task: Task) -> tuple[float, bool]:
    """Order tasks by when they completed, with a goal after the sub-task that completed it."""
    completed_at = task.completion.at if task.completion else 0
    return completed_at, task.goal


def _write_for(task: Task) -> Write | None:
    """Return the write that would bring the task's issue up to date, if it needs one."""
    assert task.issue is not None
    if task.completion:
        if task.issue.was_closed:
            return None
        return Close(_mark(task.id, task.completion.at), _closing_words(task))
    if task.issue.was_closed:
        return Reopen()
    if task.needs and task.needs.kind != "approval" and task.issue.asked != question_mark(task):
        opening = "asks" if task.needs.kind == "answer" else "needs help"
        quoted = "\n".join(f"    {line}" for line in task.needs.text.splitlines())
        closing = "A reply here from someone with write access resumes it."
        text = f"The agent on this issue {opening}:\n\n{quoted}\n\n{closing}"
        return Ask(question_mark(task), text)
    return None


def open_question(task: Task) -> int | None:
    """Return the id of our comment with what the task still asks, if there is one."""
    if task.issue and task.needs and task.issue.asked == question_mark(task):
        return task.issue.question
    return None


def question_mark(task: Task) -> str:
    """Return the hidden marker of the comment that holds the task's current question."""
    return _mark(task.id, task.needs)


def _mark(*about: object) -> str:
    """Return an HTML comment that identifies one of our comments, and that no reader sees."""
    return f"{_MARK}{digest(*about)} -->"


def is_ours(comment: str) -> bool:
    """Return whether we wrote the comment.

    Its author does not tell, since the token may be that of the very person who replies.
    """
    return comment.startswith(_MARK)


def _closing_words(task: Task) -> str:
    """Return the comment that says where a completed task's work can be found."""
    if task.proposal and task.proposal.url:
        return f"Done in {task.proposal.url}."
    if task.commit:
        return f"Done in {task.commit}."
    if task.goal:
        return "Its queued sub-issues are done."
    return "Done, with no commit."


def take_turn(queue: Queue, task_id: int, write: Write, clone: str) -> bool:
    """Reserve a write for this clone. Return False if it is outdated, or another clone has it."""
    task = queue.get(task_id)
    assert task.issue is not None
    if _write_for(task) != write:
        return False
    if task.issue.writer:
        writer, began_at = task.issue.writer
        if writer != clone and queue.now - began_at < WRITING_SECONDS:
            return False
    if clone:
        queue.change(task_id, issue=replace(task.issue, writer=(clone, queue.now)))
    return True


def record(queue: Queue, task_id: int, write: Write, comment: int | None) -> None:
    """Record that a write was made on the task's issue, and release the reservation."""
    link = queue.get(task_id).issue
    assert link is not None
    if isinstance(write, Ask):
        link = replace(link, asked=write.mark, question=comment)
    else:
        link = replace(link, was_closed=isinstance(write, Close))
    queue.change(task_id, issue=replace(link, writer=None))
