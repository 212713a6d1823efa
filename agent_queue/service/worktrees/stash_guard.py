"""Undoing what an agent's `git stash` does to the user's stash."""

from collections.abc import Sequence

from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.model.status import NeedsPerson
from agent_queue.git import stashes
from agent_queue.git.stashes import Stash
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import saving
from agent_queue.system.locks import locked


def give_back(project: Project, tree: Worktree, base: str, task_id: int, before: Sequence[Stash]) -> NeedsPerson | None:
    """A `stash` that finds nothing, then a `pop`, takes someone else's. But the user may drop one too."""
    git = tree.git
    after = stashes.listed(git) if before else []
    need = None
    for stash in reversed(before):
        if stash in after or not stashes.is_in(git, stash, base, tree.snapshot(UNFINISHED)[1]):
            continue
        stashes.put_back(git, stash)
        project.notify(f"The agent of task {task_id} took a stash that was not its own. It is back in the list.")
        if not stashes.take_out(git, stash):
            need = NeedsPerson("help", f"its work is mixed with a stash that it took from you: {stash.subject}")
    return need


def collect(
    project: Project, tree: Worktree, branch: str, task_id: int, before: Sequence[Stash], is_cut_short: bool
) -> None:
    """Move what an agent on `branch` has stashed out of the user's list."""
    with locked(project.folder / "stash.lock"):  # entries are dropped by their place in the list
        for stash in stashes.listed(tree.git):
            if stash in before or not stash.is_from(branch):
                continue
            saving.rescue(project, tree, task_id, stash.commit)
            if is_cut_short and not tree.edited():  # it never came to its `pop`
                tree.git.attempt("stash", "apply", "--quiet", stash.commit)
            stashes.drop(tree.git, stash)
