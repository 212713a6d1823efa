"""Who is calling, going by the worktree that they call from."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model import Task
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.git import discovery
from agent_queue.git.marker import read_marker, task_named_by
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project


def caller_here(project: Project, task_id: int | None, caller: Caller) -> tuple[int | None, Caller]:
    """Inside a task's worktree, the task and the token are known without being typed."""
    here = discovery.working_directory()
    places = (here, *here.parents)
    marker = next(filter(None, map(read_marker, places)), None)
    removed = next(filter(None, (task_named_by(path.name) for path in places if not path.exists())), None)
    found: tuple[int, str] | None = None
    if marker and marker.task and marker.project == project.name:
        # The runner keeps the token of its slots: the agents in them only edit.
        found = (marker.task, marker.token or "")
    elif removed:
        removed_id, token_start = removed
        task = project.store.read().find(removed_id)
        token = task and task.last_token
        found = (removed_id, token if token and token.startswith(token_start) else "")
    if found and task_id in (None, found[0]):
        return found[0], Caller(caller.token or found[1], caller.agent)
    return task_id, caller


def require_here(project: Project, task: Task) -> None:
    if task.claim and task.worktree and not project.owns(task.claim.clone):
        message = f"Task {task.id} is being worked on at {task.claim.host}, whose worktree cannot be seen from here."
        raise QueueError("not_landed", message, f"run this there, or: agent-queue release {task.id}")


def branch_in_main_checkout(project: Project, task: Task) -> str | None:
    """For a claim without a worktree: the branch there, if it has had a commit since."""
    git = project.repository.git
    if not task.claim or task.worktree or (branch := git.current_branch()) in (None, project.destination.target):
        return None
    return branch if int(git("log", "-1", "--format=%ct")) >= int(task.claim.started_at) else None


def own_worktree_here(project: Project) -> Worktree | None:
    """A worktree that the agent made itself, if it is calling from one."""
    here = discovery.find_checkout(discovery.working_directory())
    if not here or not here.linked or not project.main or here.common_dir != project.main.common_dir:
        return None
    tree = Worktree(here.top)
    return None if read_marker(here.top) or tree.git.current_branch() == project.destination.target else tree
