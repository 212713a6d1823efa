"""Who may act on a task."""

from typing import NamedTuple

from agent_queue.core.errors import CLAIM_AGAIN, QueueError, claim_lost
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

OPERATOR = "operator"


class Caller(NamedTuple):
    """This says who makes a call. With neither a token nor a name, it is the operator."""

    token: str | None = None
    agent: str | None = None


def authorise(task: Task, caller: Caller) -> str:
    """Return the name to record the call under, or raise `claim_lost` if the task is not theirs."""
    if caller == Caller():
        return OPERATOR
    if task.claim is None and task.status != "completed":
        raise claim_lost(task.id, f"it is {task.status}")
    if caller.token not in (None, last_token(task)) or caller.agent not in (None, task.agent):
        verb = "holds" if task.claim else "completed"
        raise claim_lost(task.id, f"{task.agent or 'someone else'} {verb} it")
    return task.agent or OPERATOR


def worker(task: Task, token: str | None) -> Caller:
    """Return the caller that a worker with this token, or with none, acts as.

    Without a claim it may act only on a task that merely waits, so that it cannot undo what a
    person has decided.
    """
    if token:
        return Caller(token)
    if task.status == "pending" and not task.goal:
        return Caller()
    return Caller("")  # no claim has this token, so `authorise` refuses it


def last_token(task: Task) -> str | None:
    """Return the token of the task's claim, or of the claim that completed it."""
    if task.claim:
        return task.claim.token
    if task.completion:
        return task.completion.token
    return None


def task_of_token(queue: Queue, token: str | None) -> Task | None:
    """Return the task that this token holds, or None if that has been completed.

    A token that belongs to no task raises `claim_lost`.
    """
    if token is None:
        return None
    for task in queue.tasks.values():
        if token == last_token(task):
            return task if task.claim else None
    raise QueueError("claim_lost", "That token belongs to no live claim.", CLAIM_AGAIN)
