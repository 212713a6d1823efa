"""Moving a task to a named state, for the faces that speak of states and not of commands."""

from agent_queue.core.errors import usage
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import failures, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import claim_task, complete_task
from agent_queue.service.transaction import decide


def move(
    project: Project, task_id: int, status: str, caller: Caller, text: str | None = None
) -> Task:
    """`text` is the result, or the reason for a failure."""
    if status == "completed":
        return complete_task.complete(project, task_id, caller, text)
    if status == "failed":
        return claim_task.as_owner(
            project, failures.fail, task_id, caller, project.redact(text or "no reason was given")
        )
    if status == "pending":
        return claim_task.as_owner(project, lifecycle.requeue, task_id, caller)
    if status == "cancelled":
        return transaction.decide(project, lifecycle.cancel, task_id, caller)
    if status == "held":
        return transaction.decide(project, lifecycle.hold, task_id)
    raise usage(
        f"A task cannot be moved to {status}. An agent's claim starts it, and its finished work merges it."
    )


def retry(project: Project, task_ids: list[int], everything: bool) -> list[Task]:
    if bool(task_ids) == everything:
        raise usage("Name the tasks to retry, or give --all.", "agent-queue retry --all")

    def revive(queue: Queue) -> list[Task]:
        failed = [task.id for task in queue.tasks.values() if task.status == "failed"]
        return [lifecycle.retry(queue, task_id) for task_id in dict.fromkeys(task_ids) or failed]

    return decide(project, revive)
