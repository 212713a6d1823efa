"""Undoing what an agent's `git stash` does to the user's stash."""

from collections.abc import Sequence

from agent_queue.core.tasks import work
from agent_queue.git import stashes
from agent_queue.git.repository import REFS
from agent_queue.git.stashes import Stash
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.system.locks import locked


def settle(
    project: Project, tree: Worktree, branch: str, task_id: int, before: Sequence[Stash], is_cut_short: bool
) -> None:
    """After an agent on `branch` has ended. A `stash` that finds nothing, then a `pop`, takes someone else's."""
    git = tree.git
    with locked(project.folder / "stash.lock"):  # entries are dropped by their place in the list
        after = stashes.newest(git)
        for stash in reversed(before):
            if stash not in after and stashes.take_out(git, stash):
                stashes.put_back(git, stash)
                project.notify(
                    f"The agent of task {task_id} took a stash that was not its own. It is back in the list."
                )
        for stash in after:
            if stash in before or not stash.is_from(branch):
                continue
            _rescue(project, tree, task_id, stash)
            if is_cut_short and not tree.edited():  # it never came to its `pop`
                git.attempt("stash", "apply", "--quiet", stash.commit)
            stashes.drop(git, stash)


def _rescue(project: Project, tree: Worktree, task_id: int, stash: Stash) -> None:
    ref = f"{REFS}/rescue/task-{task_id}-{stash.commit[:10]}"
    tree.git("update-ref", ref, stash.commit)
    project.store.update(lambda queue: work.note_rescue(queue, task_id, ref))
