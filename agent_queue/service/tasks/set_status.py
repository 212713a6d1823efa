"""Moving a task to a named state, for the front ends that speak of states and not of commands."""

from agent_queue.core.errors import usage
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import failures, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import claim_task, complete_task


def move(
    project: Project, task_id: int, status: str, caller: Caller, text: str | None = None
) -> Task:
    """Move the task to this status. `text` is its result, or the reason for its failure."""
    if status == "completed":
        return complete_task.complete(project, task_id, caller, text)
    if status == "failed":
        reason = project.redact(text or "no reason was given")
        return claim_task.as_owner(project, failures.fail, task_id, caller, reason)
    if status == "pending":
        return claim_task.as_owner(project, lifecycle.requeue, task_id, caller)
    if status == "cancelled":
        return transaction.decide(project, lifecycle.cancel, task_id, caller)
    if status == "held":
        return transaction.decide(project, lifecycle.hold, task_id)

    raise usage(
        f"A task cannot be moved to {status}. "
        "An agent's claim starts it, and its finished work merges it."
    )


def retry(project: Project, task_ids: list[int], everything: bool) -> list[Task]:
    """Put the named tasks back in the queue, or with `everything`, all that have failed."""
    if bool(task_ids) == everything:
        raise usage("Name the tasks to retry, or give --all.", "agent-queue retry --all")

    def decision(queue: Queue) -> list[Task]:
        if everything:
            chosen = [task.id for task in queue.tasks.values() if task.status == "failed"]
        else:
            chosen = list(dict.fromkeys(task_ids))
        return [lifecycle.retry(queue, task_id) for task_id in chosen]

    return transaction.decide(project, decision)
