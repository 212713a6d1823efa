"""Who may act on a task."""

from typing import NamedTuple

from agent_queue.core.errors import CLAIM_AGAIN, QueueError, claim_lost
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

OPERATOR = "operator"


class Caller(NamedTuple):
    """With neither a token nor a name, it is the operator."""

    token: str | None = None
    agent: str | None = None


def authorise(task: Task, caller: Caller) -> str:
    """The name to log the call under, if the caller may act on the task."""
    if caller == Caller():
        return OPERATOR
    if task.claim is None and task.status != "completed":
        raise claim_lost(task.id, f"it is {task.status}")
    if caller.token not in (None, last_token(task)) or caller.agent not in (None, task.agent):
        raise claim_lost(
            task.id, f"{task.agent or 'someone else'} {'holds' if task.claim else 'completed'} it"
        )
    return task.agent or OPERATOR


def worker(task: Task, token: str | None) -> Caller:
    """Without a claim it may act only on a task that merely waits, so it cannot undo what a person has decided."""
    return Caller(token or (None if task.status == "pending" and not task.goal else ""))


def last_token(task: Task) -> str | None:
    """Its owner's, or that of whoever completed it."""
    if task.claim:
        return task.claim.token
    return task.completion.token if task.completion else None


def task_of_token(queue: Queue, token: str | None) -> Task | None:
    """None for a claim that has completed."""
    if token is None:
        return None
    for task in queue.tasks.values():
        if token == last_token(task):
            return task if task.claim else None
    raise QueueError("claim_lost", "That token belongs to no live claim.", CLAIM_AGAIN)
