"""This module keeps the work that a pull request has not brought to the target."""

from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.task import Task, Work
from agent_queue.core.text import digest
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange


def keep(project: Project, pull: PullRequest, task: Task, base: str, commit: str) -> Work:
    """Put the task's work on a branch of its own again, for its next owner."""
    branch = f"agent-queue/{task.id}-{digest(pull.branch)[:6]}"
    project.repository.git("update-ref", f"refs/heads/{branch}", commit)
    pushed = work_exchange.push(project, task.id, commit)
    return Work(
        branch,
        base=base,
        first_base=base,
        clone=project.clone,
        pushed=pushed,
        message=task.work.message,
        account=task.work.account,
        confined=task.work.confined,
    )
