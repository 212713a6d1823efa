"""Getting a worktree's work onto a ref. Nothing in a worktree is removed or reused before that."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.tasks import work
from agent_queue.git import objects, private_repository, private_work, three_way
from agent_queue.git.marker import Marker, write_marker
from agent_queue.git.private_repository import Borrower
from agent_queue.git.repository import rescue_ref
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.store.base import Store

log = logging.getLogger(__name__)


def save(project: Project, path: Path) -> None:
    """Put everything in one of our worktrees on its task's branch, or else on a rescue ref."""
    tree = Worktree(path)
    with tree.saving():
        space = Workspace.at(path)
        if space is None or space.state == "idle":
            return

        for ref in private_work.bring_over(tree):
            _note_rescue(project.store, space.task_id, ref)
        private_work.restore_stashed_work(tree)

        marker = space.marker
        current = tree.git.current_branch()
        if space.may_hold_work:
            marker = replace(marker, saved_tree=_save_work(project, tree, marker, current))
        if current:  # Set the branch free for the next owner.
            tree.detach()
        write_marker(path, replace(marker, branch=None))


def _save_work(project: Project, tree: Worktree, marker: Marker, current: str | None) -> str:
    """Commit the worktree's files to the task's branch or a rescue ref, and return their tree.

    `current` is the branch that is checked out. The work goes straight to the task's branch only
    if that is the one that we gave the agent, and no rebase or merge is under way.
    """
    tree.absorb_scaffolds()
    commit, content = tree.snapshot(f"{UNFINISHED} {marker.task}")
    in_order = current == (marker.works_on or marker.branch) and not tree.unfinished_operation()

    if in_order and _is_wiped(tree, marker, content):
        log.info("Task %s keeps its earlier work, since the agent wiped the slot", marker.task)
        return content

    is_on_branch = in_order and _move_branch(tree, marker, commit)
    if not is_on_branch and content != marker.saved_tree:
        _rescue(project.store, tree, marker.task, commit)
    if not in_order:
        _save_slot_branch(project, tree, marker, commit)
    return content


def _is_wiped(tree: Worktree, marker: Marker, content: str) -> bool:
    """Return whether a slot that was given earlier work is now back at the files of its base."""
    if not marker.branch_was or not marker.base:
        return False
    return content == objects.read_commit(tree.git, marker.base).tree


def _save_slot_branch(project: Project, tree: Worktree, marker: Marker, snapshot: str) -> None:
    """Save the commits that the agent left on the slot's own branch, which is about to be reused.

    If the agent only went on from them under another name, its whole `snapshot` is saved instead.
    """
    if not marker.works_on or not marker.branch:
        return
    left = tree.git.branch_head(marker.works_on)
    if not left:
        return

    if marker.base and _went_on_elsewhere(tree, marker.base, left):
        _move_branch(tree, marker, _with_earlier_work(project, tree, marker, snapshot))
    elif left != marker.base:
        _rescue(project.store, tree, marker.task, left)
        _move_branch(tree, marker, _with_earlier_work(project, tree, marker, left))


def _went_on_elsewhere(tree: Worktree, base: str, left: str) -> bool:
    """Return whether HEAD only adds the agent's own commits to `left`, the slot's branch."""
    if tree.unfinished_operation() or not tree.git.contains("HEAD", left):
        return False
    added = set(tree.git("rev-list", f"{base}..HEAD").split())
    return bool(added) and added <= tree.commits_made()


def _with_earlier_work(project: Project, tree: Worktree, marker: Marker, commit: str) -> str:
    """Return the commit, or a child of it that adds the files of earlier work which it lacks.

    What was saved before came into the slot uncommitted, so the agent's commits may miss some.
    """
    git = tree.git
    base = marker.base
    earlier = marker.branch_was
    if not base or not earlier:
        return commit

    since = project.repository.fork_point(project.destination, earlier) or base
    resolves_nothing = three_way.Resolver((), lambda *_: None)
    resumed = three_way.apply(git, base, since, earlier, resolves_nothing).tree

    changed_in = partial(git.paths, "diff-tree", "-r", "--name-only", "--no-renames", base)
    lacked = set(changed_in(resumed)) - set(changed_in(commit))
    if not lacked:
        return commit

    # A path that the earlier work deleted has no entry there, and so stays None.
    entries = dict.fromkeys(lacked) | objects.entries(git, resumed, lacked)
    content = objects.changed_tree(git, commit, entries)
    return objects.write_commit(git, content, [commit], f"{UNFINISHED} {marker.task}")


def _move_branch(tree: Worktree, marker: Marker, commit: str) -> bool:
    """Move the task's branch to the commit, and return whether that worked.

    A slot moves it only from where it stood when the slot took over, so newer work is never lost.
    """
    if not marker.branch:
        return False

    command = ["update-ref", f"refs/heads/{marker.branch}", commit]
    if marker.works_on:
        command.append(marker.branch_was or "")
    moved = tree.git.attempt(*command)

    if moved.ok:
        log.info("Saved the work of task %s on %s, at %.10s", marker.task, marker.branch, commit)
    else:
        log.info("Could not move %s to %.10s: %s", marker.branch, commit, moved.complaint)
    return moved.ok


def _rescue(store: Store, tree: Worktree, task_id: int | None, commit: str) -> None:
    """Keep a commit on a rescue ref, since it cannot safely go on the task's branch."""
    ref = rescue_ref(f"task-{task_id}", commit)
    tree.git("update-ref", ref, commit)
    _note_rescue(store, task_id, ref)


def _note_rescue(store: Store, task_id: int | None, ref: str) -> None:
    """Record in the queue that this ref holds work of the task, so that it can be found."""
    store.update(partial(work.note_rescue, task_id=task_id, ref=ref))
    log.info("Kept work of task %s in %s, since its branch could not take it", task_id, ref)


@contextmanager
def in_private_repository(project: Project, tree: Worktree, borrower: Borrower) -> Iterator[Path]:
    """Yield a git folder that a command in this worktree has to itself.

    Afterwards, the commits that an agent made there are brought over to the real repository.
    """
    private = private_repository.lend(tree.path, borrower)
    try:
        yield private
    finally:
        with tree.saving():
            space = Workspace.at(tree.path)
            task_id = space.task_id if space else None
            for ref in private_work.bring_over(tree):
                _note_rescue(project.store, task_id, ref)
            private_repository.end(tree.path)


def save_or_set_aside(project: Project, space: Workspace) -> bool:
    """Save the worktree's work, and return True.

    If git cannot hold the work, keep the worktree whole under another name, and return False.
    """
    try:
        save(project, space.path)
        if not space.may_hold_work or not Worktree(space.path).nested_work():
            return True
        why = "it has work in an inner repository"
    except QueueError as error:
        if error.code not in ("git_failed", "add_refused"):  # A kill or a full disk will pass.
            raise
        why = error.message

    log.info("Git cannot hold the work of task %s: %s", space.task_id, why)
    kept = set_aside(project, space.path)
    write_marker(kept, Marker(project.name))
    with suppress(QueueError):
        Worktree(kept).detach()
    project.store.update(lambda queue: work.note_set_aside(queue, space.task_id, f"{kept}: {why}"))
    return False


def set_aside(project: Project, path: Path) -> Path:
    """Move the worktree out of the way, with all that it holds, and return its new path."""
    kept = project.repository.set_aside(path, project.worktrees.path(path.name).parent)
    log.info("Set %s aside as %s", path, kept)
    return kept


def release_slot(path: Path, commit: str | None) -> bool:
    """Put a slot's finished commit on its task's branch, and free the slot.

    Return False if the task has moved on.
    """
    tree = Worktree(path)
    with tree.saving():
        space = Workspace.at(path)
        if space is None:
            return False
        if commit and not _move_branch(tree, space.marker, commit):
            return False
        write_marker(path, _idle(space.marker, tree.git("rev-parse", "HEAD^{tree}")))
        return True


def save_and_free_slot(project: Project, path: Path) -> None:
    """Save the unfinished work in a slot, and mark the slot as idle."""
    space = Workspace.at(path)
    if space is None or space.state == "idle":
        return
    if save_or_set_aside(project, space):
        saved = Workspace.at(path) or space  # Saving has changed the marker.
        write_marker(path, _idle(saved.marker, saved.marker.saved_tree))


def _idle(marker: Marker, content: str | None) -> Marker:
    """Return the marker of an idle slot, which keeps enough to show later edits there."""
    return Marker(
        marker.project,
        saved_tree=content,
        copied=marker.copied,
        set_up=marker.set_up,
        ignored=marker.ignored,
        ready_at=marker.ready_at,
    )


def has_new_edits(space: Workspace) -> bool:
    """Return whether the worktree has been edited since its work was last saved."""
    if not space.may_hold_work and not space.marker.saved_tree:
        return False

    tree = Worktree(space.path)
    if space.state == "in_use" and not tree.uncommitted():  # Its commits are on a branch.
        return False
    _, content = tree.snapshot(UNFINISHED)
    return content != space.marker.saved_tree


def rescue_idle(project: Project, path: Path) -> None:
    """Keep the edits in an idle slot on a rescue ref. A person may work there between two runs."""
    space = Workspace.at(path)
    if space is None or space.state != "idle" or not has_new_edits(space):
        return

    commit, _ = Worktree(path).snapshot(f"Edits found in {path.name}")
    ref = rescue_ref(path.name, commit)
    project.repository.git("update-ref", ref, commit)
    log.info("Kept the edits in %s in %s, since they were no task's", path.name, ref)
    project.notify(f"{path} had edits that were no task's. They are kept in {ref}")


def remove(project: Project, path: Path) -> bool:
    """Save the worktree's work and remove it. Return False, and keep it, if no ref can hold all."""
    rescue_idle(project, path)
    save(project, path)
    if Worktree(path).nested_work():
        return False

    project.repository.remove_worktree(path)
    if path.parent != project.worktrees.folder:
        with suppress(OSError):  # An earlier folder goes with its last worktree.
            path.parent.rmdir()
    return True


def remove_landed(project: Project, space: Workspace) -> None:
    """Remove a worktree whose work is on the target, so that its commits need no saving."""
    content = Worktree(space.path).git("rev-parse", "HEAD^{tree}")
    write_marker(space.path, replace(space.marker, branch=None, saved_tree=content))
    remove(project, space.path)
