"""Cleaning up after a landing. Nothing unlanded is deleted, and a failure here never undoes the landing."""

from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model import Landing
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import saving
from agent_queue.service.worktrees.workspace import Workspace


def delete_free_branch(project: Project, landing: Landing) -> None:
    if landing.delete_branch and project.owns(landing.clone):
        with suppress(QueueError):
            project.repository.delete_free_branch(landing.branch, landing.head)


def tidy(project: Project, landing: Landing) -> None:
    """The caller's part, once it has heard the outcome: it may be standing in the worktree."""
    try:
        if why := _free_branch(project, landing):
            project.notify(f"The branch {landing.branch} was kept, since {why}.")
        else:
            delete_free_branch(project, landing)
    except (QueueError, OSError) as error:
        project.notify(f"{landing.branch} has landed, but cleaning up failed: {error}")


def _free_branch(project: Project, landing: Landing) -> str | None:
    if project.repository.git.branch_head(landing.branch) not in (None, landing.head):
        return "it has newer commits"
    path = project.repository.checkout_of(landing.branch)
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
