"""The worktrees that agents work in. Nothing in one is removed or reused before it is on a ref."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.errors import QueueError
from agent_queue.core.model import Task
from agent_queue.core.queue import Queue
from agent_queue.git import objects
from agent_queue.git.marker import Marker, read_marker, write_marker
from agent_queue.git.repository import REFS
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project


def of_claim(project: Project, task: Task) -> Path | None:
    """The worktree that we made for the task's present owner."""
    marker = read_marker(project.root / task.worktree) if task.worktree and project.main else None
    is_current = marker and task.claim and marker.token == task.claim.token and marker.branch
    return project.root / str(task.worktree) if is_current else None


def hand_in(path: Path, commit: str | None) -> bool:
    """Put a slot's finished commit on its task's branch, which frees the slot. False if the task has moved on."""
    tree = Worktree(path)
    with tree.saving():
        marker = read_marker(path)
        if not marker or (commit and not _move_branch(tree, marker, commit)):
            return False
        write_marker(path, freed(marker, tree.git("rev-parse", "HEAD^{tree}")))
        return True


def freed(marker: Marker, content: str | None) -> Marker:
    """The marker of a slot without a task. It remembers enough to show whether someone edits there afterwards."""
    return Marker(marker.project, saved_tree=content, copied=marker.copied, set_up=marker.set_up)


def has_new_edits(path: Path) -> bool:
    """Since its work was last saved."""
    marker = read_marker(path)
    if marker is None or not ((marker.task and marker.ready) or marker.saved_tree):
        return False
    tree = Worktree(path)
    if marker.task and marker.branch and not tree.uncommitted():  # its commits are on that branch
        return False
    return tree.snapshot(UNFINISHED)[1] != marker.saved_tree


def rescue_idle(project: Project, path: Path) -> None:
    """A person may have worked in a slot between two runs."""
    marker = read_marker(path)
    if marker and marker.task is None and has_new_edits(path):
        commit, _ = Worktree(path).snapshot(f"Edits found in {path.name}")
        ref = f"{REFS}/rescue/{path.name}-{commit[:10]}"
        project.repository.git("update-ref", ref, commit)
        project.notify(f"{path} had edits that were no task's. They are kept in {ref}")


def _move_branch(tree: Worktree, marker: Marker, commit: str) -> bool:
    expected = (marker.branch_was or "",) if marker.works_on else ()
    return bool(marker.branch) and tree.git.attempt("update-ref", f"refs/heads/{marker.branch}", commit, *expected).ok


def save(project: Project, path: Path) -> None:
    """Put everything in one of our worktrees on its task's branch, or else on a rescue ref."""
    tree = Worktree(path)
    with tree.saving():
        marker = read_marker(path)
        if marker is None or marker.task is None:
            return
        current = tree.git.current_branch()
        if marker.ready:
            marker = replace(marker, saved_tree=_save_work(project, tree, marker, current))
        if current:  # set the branch free for the next owner
            tree.git("update-ref", "--no-deref", "HEAD", "HEAD")
        write_marker(path, replace(marker, branch=None))


def save_or_set_aside(project: Project, path: Path) -> bool:
    """False if git cannot hold the work. The worktree is then kept whole under another name, out of the way."""
    try:
        save(project, path)
        marker = read_marker(path)
        if not (marker and marker.ready and Worktree(path).nested_work()):
            return True
        why = "it has work in an inner repository"
    except QueueError as error:
        if error.code not in ("git_failed", "add_refused"):  # a kill or a full disk passes
            raise
        why = error.message
    marker = read_marker(path)
    kept = project.repository.set_aside(path, project.worktree_path(path.name).parent)
    if marker:
        write_marker(kept, Marker(marker.project))
        Worktree(kept).git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")  # frees its branch
    detail = f"{kept}: {why}"
    project.store.update(partial(Queue.log, kind="set_aside", task=marker.task if marker else None, detail=detail))
    return False


def _save_work(project: Project, tree: Worktree, marker: Marker, current: str | None) -> str:
    """Returns the tree that was saved."""
    tree.absorb_scaffolds()
    commit, content = tree.snapshot(f"{UNFINISHED} {marker.task}")
    in_order = current == (marker.works_on or marker.branch) and not tree.unfinished_operation()
    is_undone = marker.branch_was and marker.base and content == objects.read_commit(tree.git, marker.base).tree
    if in_order and is_undone:  # the agent has wiped the slot, which is no reason to lose what was saved before
        return content
    if not (in_order and _move_branch(tree, marker, commit)) and content != marker.saved_tree:
        _rescue(project, tree, marker, commit)
    # The slot's own branch is about to be used again, and the agent may have left commits there.
    left = tree.git.branch_head(marker.works_on) if marker.works_on and marker.branch and not in_order else None
    if left and left != marker.base:
        _rescue(project, tree, marker, left)
        if not marker.branch_was:
            _move_branch(tree, marker, left)
    return content


def _rescue(project: Project, tree: Worktree, marker: Marker, commit: str) -> None:
    ref = f"{REFS}/rescue/task-{marker.task}-{commit[:10]}"
    tree.git("update-ref", ref, commit)
    project.store.update(partial(Queue.log, kind="rescued", task=marker.task, detail=ref))


def remove(project: Project, path: Path) -> bool:
    rescue_idle(project, path)
    save(project, path)
    if Worktree(path).nested_work():
        return False
    project.repository.remove_worktree(path)
    if path.parent != project.worktree_folder:
        with suppress(OSError):  # it goes with its last worktree
            path.parent.rmdir()
    return True
