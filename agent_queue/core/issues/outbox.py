"""What is still to be written on issues. It follows from the tasks, so it is as durable as they are."""

from typing import NamedTuple

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import digest

WRITING_SECONDS = 180  # after which another machine takes over
_MARK = "<!-- agent-queue "


class Ask(NamedTuple):
    mark: str  # with which the comment begins, so that it is found again after a kill
    text: str


class Close(NamedTuple):
    mark: str
    text: str


class Reopen(NamedTuple):
    pass


Write = Ask | Close | Reopen


def due(queue: Queue) -> list[tuple[Task, Write]]:
    """Blockers come before what they block, since Gitea closes in no other order."""
    if queue.ledger.issues is None:
        return []
    wanted = ((task, _write_for(task)) for task in queue.tasks.values() if task.issue)
    found = [(task, write) for task, write in wanted if write is not None]
    return sorted(
        found, key=lambda each: (each[0].completion.at if each[0].completion else 0, each[0].goal)
    )


def _write_for(task: Task) -> Write | None:
    assert task.issue is not None
    if task.completion:
        return (
            None
            if task.issue.was_closed
            else Close(_mark(task.id, task.completion.at), _closing_words(task))
        )
    if task.issue.was_closed:
        return Reopen()
    if task.needs and task.needs.kind != "approval" and task.issue.asked != question_mark(task):
        opening = "asks" if task.needs.kind == "answer" else "needs help"
        quoted = "\n".join(f"    {line}" for line in task.needs.text.splitlines())
        closing = "A reply here from someone with write access resumes it."
        return Ask(
            question_mark(task), f"The agent on this issue {opening}:\n\n{quoted}\n\n{closing}"
        )
    return None


def open_question(task: Task) -> int | None:
    """Our comment with what the task still asks, if there is one."""
    link = task.issue
    return link.question if link and task.needs and link.asked == question_mark(task) else None


def question_mark(task: Task) -> str:
    return _mark(task.id, task.needs)


def _mark(*about: object) -> str:
    return f"{_MARK}{digest(*about)} -->"


def is_ours(comment: str) -> bool:
    """The token may be the very person's who replies."""
    return comment.startswith(_MARK)


def _closing_words(task: Task) -> str:
    if task.proposal and task.proposal.url:
        return f"Done in {task.proposal.url}."
    if task.commit:
        return f"Done in {task.commit}."
    return "Its queued sub-issues are done." if task.goal else "Done, with no commit."


def take_turn(queue: Queue, task_id: int, write: Write, clone: str) -> bool:
    """Whether this clone is to make that write now."""
    task = queue.get(task_id)
    assert task.issue is not None
    writer = task.issue.writer
    if _write_for(task) != write or (
        writer and writer[0] != clone and queue.now - writer[1] < WRITING_SECONDS
    ):
        return False
    if clone:
        queue.change(task_id, issue=replace(task.issue, writer=(clone, queue.now)))
    return True


def record(queue: Queue, task_id: int, write: Write, comment: int | None) -> None:
    link = queue.get(task_id).issue
    assert link is not None
    if isinstance(write, Ask):
        link = replace(link, asked=write.mark, question=comment)
    else:
        link = replace(link, was_closed=isinstance(write, Close))
    queue.change(task_id, issue=replace(link, writer=None))
