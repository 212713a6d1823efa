"""The one command that settles each kind of need."""

import shlex

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task


def next_command(task: Task) -> str:
    if task.needs and task.needs.kind == "approval":
        return f"agent-queue approve {task.id}"
    return f'agent-queue reply {task.id} "…"'


def approving_branch(branch: str) -> str:
    return f"agent-merge approve {shlex.quote(branch)}"


def require_settled(task: Task) -> None:
    """For the ways in that agents share with people."""
    if task.needs:
        raise QueueError(
            f"needs_{task.needs.kind}", f"Task {task.id} waits for a person.", "agent-queue inbox"
        )
