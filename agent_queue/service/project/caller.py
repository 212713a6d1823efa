"""Who is calling, going by the worktree that they call from."""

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


def caller_here(project: Project, task_id: int | None, caller: Caller) -> tuple[int | None, Caller]:
    """Inside a task's worktree, the task and the token are known without being typed."""
    here = discovery.working_directory()
    space = Workspace.around(project, here)
    found = (
        (space.task_id, space.marker.token or "")
        if space and space.task_id
        else _removed_around(project, here)
    )
    if found and task_id in (None, found[0]):
        return found[0], Caller(caller.token or found[1], caller.agent)
    return task_id, caller


def _removed_around(project: Project, here: Path) -> tuple[int, str] | None:
    """`done` removes the worktree that its caller stands in, and may be called again from there."""
    for place in (here, *here.parents):
        if not place.exists() and (named := task_named_by(place.name)):
            task_id, token_start = named
            task = project.store.read().find(task_id)
            token = task.completion.token if task and task.completion else None
            return task_id, token if token and token.startswith(token_start) else ""
    return None


def require_here(project: Project, task: Task) -> None:
    if task.claim and task.work.worktree and not project.owns(task.claim.clone):
        message = f"Task {task.id} is being worked on at {task.claim.host}, whose worktree cannot be seen from here."
        raise QueueError(
            "not_landed", message, f"run this there, or: agent-queue release {task.id}"
        )


def branch_in_main_checkout(project: Project, task: Task) -> str | None:
    """For a claim without a worktree: the branch there, if it has had a commit since."""
    git = project.repository.git
    if (
        not task.claim
        or task.work.worktree
        or (branch := git.current_branch()) in (None, project.destination.target)
    ):
        return None
    return branch if int(git("log", "-1", "--format=%ct")) >= int(task.claim.started_at) else None


def own_worktree_here(project: Project) -> Worktree | None:
    """A worktree that the agent made itself, if it is calling from one."""
    here = discovery.find_checkout(discovery.working_directory())
    if (
        not here
        or not here.linked
        or not project.main
        or here.common_dir != project.main.common_dir
    ):
        return None
    tree = Worktree(here.top)
    return (
        None
        if Workspace.at(here.top) or tree.git.current_branch() == project.destination.target
        else tree
    )


def require_person(project: Project, verb: str) -> None:
    """It stops an agent in a hurry. One that means harm can leave its worktree, unless it is confined."""
    here = discovery.working_directory()
    if (
        "AGENT_QUEUE_TASK_ID" in os.environ
        or Workspace.around(project, here)
        or _is_a_claims_own_worktree(project)
    ):
        message = f"Only a person can {verb}, and not from an agent's worktree."
        raise QueueError(
            "not_a_person", message, "leave it to a person, who runs this in their own checkout"
        )


def _is_a_claims_own_worktree(project: Project) -> bool:
    tree = own_worktree_here(project)
    branch = tree.git.current_branch() if tree else None
    return branch is not None and any(
        task.work.branch == branch for task in project.store.read().tasks.values()
    )
