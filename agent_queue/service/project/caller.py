"""Working out who is calling, from the worktree that they call from."""

import os
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.tasks.callers import Caller
from agent_queue.git import discovery
from agent_queue.git.marker import task_named_by
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.store.base import Store


def caller_here(project: Project, task_id: int | None, caller: Caller) -> tuple[int | None, Caller]:
    """Return the task and the caller. Inside a task's worktree, neither needs to be typed.

    Without its token, only a person may act on a task that a person has taken over.
    """
    task_id, caller = _from_worktree(project, task_id, caller)
    if task_id and caller.token is None:
        task = project.store.read().find(task_id)
        if task and task.takeover:
            require_person(project, "act on a task that a person has taken over")
    return task_id, caller


def _from_worktree(
    project: Project, task_id: int | None, caller: Caller
) -> tuple[int | None, Caller]:
    here = discovery.working_directory()
    space = Workspace.around(project.name, here)
    if space and space.task_id:
        task_here = space.task_id
        token = space.marker.token or ""
    elif removed := _removed_worktree_around(here):
        task_here, token_start = removed
        token = _completion_token(project.store, task_here, token_start)
    else:
        return task_id, caller

    if task_id not in (None, task_here):
        return task_id, caller
    return task_here, Caller(caller.token or token, caller.agent)


def _removed_worktree_around(here: Path) -> tuple[int, str] | None:
    """Return the task and the start of the token that a removed worktree was named for.

    `done` removes the worktree that its caller stands in, and may be called again from there.
    """
    for place in (here, *here.parents):
        if place.exists():
            continue
        if named := task_named_by(place.name):
            return named
    return None


def _completion_token(store: Store, task_id: int, token_start: str) -> str:
    """Return the token that completed the task if it starts as given, or else an empty one."""
    task = store.read().find(task_id)
    if task is None or task.completion is None:
        return ""
    token = task.completion.token
    if token and token.startswith(token_start):
        return token
    return ""


def require_here(project: Project, task: Task) -> None:
    """Refuse a task whose worktree belongs to another clone."""
    if task.claim and task.work.worktree and not project.owns(task.claim.clone):
        message = (
            f"Task {task.id} is being worked on at {task.claim.host}, "
            "whose worktree cannot be seen from here."
        )
        hint = f"run this there, or: agent-queue release {task.id}"
        raise QueueError("not_landed", message, hint)


def branch_in_main_checkout(project: Project, task: Task) -> str | None:
    """Return the main checkout's branch, if a claim without a worktree seems to work on it.

    The sign is that it is not the target, and has had a commit since the claim began.
    """
    git = project.repository.git
    if not task.claim or task.work.worktree:
        return None

    branch = git.current_branch()
    if branch in (None, project.destination.target):
        return None

    committed_at = int(git("log", "-1", "--format=%ct"))
    if committed_at < int(task.claim.started_at):
        return None
    return branch


def own_worktree_here(project: Project) -> Worktree | None:
    """Return the worktree that the agent is calling from, if the agent made it itself."""
    here = discovery.find_checkout(discovery.working_directory())
    if not here or not here.linked:
        return None
    if not project.main or here.common_dir != project.main.common_dir:
        return None

    tree = Worktree(here.top)
    if Workspace.at(here.top) or tree.git.current_branch() == project.destination.target:
        return None
    return tree


def require_person(project: Project, verb: str) -> None:
    """Refuse a command that runs in an agent's worktree or environment.

    This stops an agent in a hurry. One that means harm can leave its worktree, unless it is in the
    sandbox.
    """
    here = discovery.working_directory()
    is_agent = (
        "AGENT_QUEUE_TASK_ID" in os.environ
        or Workspace.around(project.name, here)
        or _is_a_claims_own_worktree(project)
    )
    if is_agent:
        message = f"Only a person can {verb}, and not from an agent's worktree."
        hint = "leave it to a person, who runs this in their own checkout"
        raise QueueError("not_a_person", message, hint)


def _is_a_claims_own_worktree(project: Project) -> bool:
    """Return whether we are in a worktree that an agent made, and on some task's branch."""
    tree = own_worktree_here(project)
    if tree is None:
        return False
    branch = tree.git.current_branch()
    if branch is None:
        return False
    return any(task.work.branch == branch for task in project.store.read().tasks.values())
