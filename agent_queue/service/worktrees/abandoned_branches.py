"""The branches that will never land. Only a person deletes them, as they hold work."""

import shlex
from collections.abc import Iterator

from agent_queue.core.model.task import Task
from agent_queue.core.tasks import undoing
from agent_queue.core.text import listing
from agent_queue.core.views import Json
from agent_queue.git import changes
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import landed_branches

REVERT_PREFIX = "agent-queue/revert-"


def find(project: Project) -> list[Json]:
    """Return each such branch with what it holds, and the command that deletes it."""
    return [
        {
            "branch": branch,
            "id": task.id,
            "task": why,
            "holds": _holds(project, head, task.work.base),
            "hint": command_to_delete([branch]),
        }
        for branch, head, task, why in _with_reasons(project)
    ]


def _with_reasons(project: Project) -> Iterator[tuple[str, str, Task, str]]:
    """Yield each such branch with its head, its task, and what has become of that."""
    landed = landed_branches.find(project)
    for branch, head, task in landed_branches.with_tasks(project):
        if task.status == "cancelled":
            yield branch, head, task, "deleted" if task.hidden else "cancelled"
        elif task.status == "completed" and branch not in landed:
            yield branch, head, task, "done without it"

    under_way = undoing.being_reverted(project.store.read())
    for branch, head, task in landed_branches.with_tasks(project, REVERT_PREFIX):
        if task.id not in under_way:
            yield branch, head, task, "an unused revert"


def command_to_delete(branches: list[str]) -> str:
    return shlex.join(["git", "branch", "-D", *branches])


def _holds(project: Project, head: str, base: str | None) -> str:
    """Return in words what the commit changes since it left the target."""
    repository = project.repository
    since = repository.fork_point(project.destination, head) or base
    if since is None or not repository.git.commit_of(since):
        return "commits that cannot be compared with the target"
    size = changes.size(repository.git, since, head, ())
    if not size.files:
        return "no changes"
    paths = listing(size.paths[:3])
    if size.files > 3:
        paths += f" and {size.files - 3} more"
    return f"+{size.added} -{size.removed} lines in {paths}"
