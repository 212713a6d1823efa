"""The one command that settles each kind of need."""

import shlex

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task


def next_command(task: Task) -> str:
    """Return the command by which a person settles what the task waits for."""
    if task.needs and task.needs.kind == "approval":
        return f"agent-queue approve {task.id}"
    return f'agent-queue reply {task.id} "…"'


def approving_branch(branch: str) -> str:
    """Return the command by which a person approves a branch that is no task's."""
    return f"agent-merge approve {shlex.quote(branch)}"


def require_settled(task: Task) -> None:
    """Raise if the task waits for a person, so that an agent cannot take it out of the inbox."""
    if task.needs:
        raise QueueError(
            f"needs_{task.needs.kind}", f"Task {task.id} waits for a person.", "agent-queue inbox"
        )
