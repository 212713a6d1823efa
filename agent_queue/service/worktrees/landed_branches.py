"""Tasks' branches whose work has landed, but which another machine's merge worker, or a killed one, did not delete."""

import re
from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.shared import work_refs
from agent_queue.service.project.context import Project


def find(project: Project) -> dict[str, str]:
    """With their heads."""
    repository, queue = project.repository, project.store.read()
    listed = repository.git(
        "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads/agent-queue/"
    )
    found = {}
    for head, branch, task_id in re.findall(r"(?m)^(\w+) (agent-queue/(\d+)\b.*)$", listed):
        task = queue.find(int(task_id))
        if task is None or task.status != "completed":
            continue
        if repository.has_content_of(head, work_refs.landed_work(task)) or _is_on_target(
            project, head
        ):
            found[branch] = head
    return found


def _is_on_target(project: Project, head: str) -> bool:
    tip = project.repository.last_known_tip(project.destination)
    return tip is not None and not project.repository.has_changes_for(tip, head)


def delete(project: Project) -> list[str]:
    deleted = []
    with suppress(QueueError):  # the next call does what this cannot
        for branch, head in find(project).items():
            if project.repository.delete_free_branch(branch, head):
                deleted.append(branch)
    return deleted
