"""Moving a task to a named state, for the faces that speak of states and not of commands."""

from agent_queue.core import lifecycle
from agent_queue.core.errors import usage
from agent_queue.core.lifecycle import Caller
from agent_queue.core.model import Task
from agent_queue.service import claims, finishing, tasks
from agent_queue.service.project import Project


def move(project: Project, task_id: int, status: str, caller: Caller, text: str | None = None) -> Task:
    """`text` is the result, or the reason for a failure."""
    if status == "completed":
        return finishing.complete(project, task_id, caller, text)
    if status == "failed":
        return claims.as_owner(project, lifecycle.fail, task_id, caller, text or "no reason was given")
    if status == "pending":
        return claims.as_owner(project, lifecycle.requeue, task_id, caller)
    if status == "cancelled":
        return tasks.decide(project, lifecycle.cancel, task_id, caller)
    if status == "held":
        return tasks.decide(project, lifecycle.hold, task_id)
    raise usage(f"A task cannot be moved to {status}. An agent's claim starts it, and its finished work merges it.")
