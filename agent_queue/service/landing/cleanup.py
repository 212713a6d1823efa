"""Cleans up after a landing.

Nothing unlanded is deleted, and a failure here never undoes the landing.
"""

from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import LandingRequest
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.worktrees import saving


def delete_free_branch(project: Project, request: LandingRequest) -> None:
    """Delete a landed branch of this clone, if that was asked for and it is not checked out."""
    if request.delete_branch and project.owns(request.clone):
        with suppress(QueueError):
            project.repository.delete_free_branch(request.branch, request.head)


def remove_branch(project: Project, branch: str, head: str) -> None:
    """Delete a landed branch, with its worktree if that is ours, or say why it is kept.

    This is the caller's part, since it may be standing in that worktree.
    """
    try:
        if why := _free_branch(project, branch, head):
            project.notify(f"The branch {branch} was kept, since {why}.")
        else:
            project.repository.delete_free_branch(branch, head)
    except (QueueError, OSError) as error:
        project.notify(f"{branch} has landed, but cleaning up failed: {error}")


def _free_branch(project: Project, branch: str, head: str) -> str | None:
    """Free the branch from the worktree that has it checked out, or return why it must stay."""
    if project.repository.git.branch_head(branch) not in (None, head):
        return "it has newer commits"
    path = project.repository.checkout_of(branch)
    if path is None:
        return None
    if path == project.root:
        return "it is checked out in the main checkout"
    tree = Worktree(path)
    if tree.uncommitted() or tree.unfinished_operation() or tree.nested_work():
        return f"{path} has work that has not landed"
    if space := Workspace.at(path):
        saving.remove_landed(project, space)
    else:
        tree.detach()
    return None
