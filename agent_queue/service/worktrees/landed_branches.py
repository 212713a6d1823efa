"""The branches of landed tasks that a killed merge worker, or another machine's, left here."""

import re
from collections.abc import Iterator
from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.task import Task
from agent_queue.core.shared import work_refs
from agent_queue.git.repository import Repository
from agent_queue.service.project.context import Project


def with_tasks(project: Project, prefix: str = "agent-queue/") -> Iterator[tuple[str, str, Task]]:
    """Yield each branch that is named for a task, with its head and that task."""
    queue = project.store.read()
    listed = project.repository.git(
        "for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads/agent-queue/"
    )
    for head, branch, task_id in re.findall(rf"(?m)^(\w+) ({prefix}(\d+)\b.*)$", listed):
        if task := queue.find(int(task_id)):
            yield branch, head, task


def find(project: Project) -> dict[str, str]:
    """Return the branches of completed tasks that hold nothing unlanded, each with its head."""
    repository = project.repository
    found = {}
    for branch, head, task in with_tasks(project):
        if task.status != "completed":
            continue
        is_what_landed = repository.has_content_of(head, work_refs.landed_work(task))
        if is_what_landed or _is_on_target(repository, project.destination, head):
            found[branch] = head
    return found


def _is_on_target(repository: Repository, route: Route, head: str) -> bool:
    """Return whether the target, as last seen, has all the changes of this commit."""
    tip = repository.last_known_tip(route)
    return tip is not None and not repository.has_changes_for(tip, head)


def delete(project: Project) -> list[str]:
    """Delete the landed branches that nobody has checked out, and return their names."""
    deleted = []
    with suppress(QueueError):  # The next call does what this one cannot.
        for branch, head in find(project).items():
            if project.repository.delete_free_branch(branch, head):
                deleted.append(branch)
    return deleted
