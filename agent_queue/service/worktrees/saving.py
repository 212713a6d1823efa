"""Getting a worktree's work onto a ref. Nothing in one is removed or reused before that."""

from collections.abc import Iterator, Sequence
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


def save(project: Project, path: Path) -> None:
    """Put everything in one of our worktrees on its task's branch, or else on a rescue ref."""
    tree = Worktree(path)
    with tree.saving():
        space = Workspace.at(path)
        if space is None or space.state == "idle":
            return
        _note_rescues(project, space.task_id, private_work.bring_over(tree))
        private_work.restore_stashed_work(tree)
        marker, current = space.marker, tree.git.current_branch()
        if space.may_hold_work:
            marker = replace(marker, saved_tree=_save_work(project, tree, marker, current))
        if current:  # set the branch free for the next owner
            tree.detach()
        write_marker(path, replace(marker, branch=None))


def _save_work(project: Project, tree: Worktree, marker: Marker, current: str | None) -> str:
    """Returns the tree that was saved."""
    tree.absorb_scaffolds()
    commit, content = tree.snapshot(f"{UNFINISHED} {marker.task}")
    in_order = current == (marker.works_on or marker.branch) and not tree.unfinished_operation()
    is_undone = (
        marker.branch_was
        and marker.base
        and content == objects.read_commit(tree.git, marker.base).tree
    )
    if (
        in_order and is_undone
    ):  # the agent has wiped the slot, which is no reason to lose what was saved before
        return content
    if not (in_order and _move_branch(tree, marker, commit)) and content != marker.saved_tree:
        rescue(project, tree, marker.task, commit)
    # The slot's own branch is about to be used again, and the agent may have left commits there.
    left = (
        tree.git.branch_head(marker.works_on)
        if marker.works_on and marker.branch and not in_order
        else None
    )
    if marker.base and left and _went_on_elsewhere(tree, marker.base, left):
        _move_branch(tree, marker, _with_earlier_work(project, tree, marker, commit))
    elif left and left != marker.base:
        rescue(project, tree, marker.task, left)
        _move_branch(tree, marker, _with_earlier_work(project, tree, marker, left))
    return content


def _went_on_elsewhere(tree: Worktree, base: str, left: str) -> bool:
    """Whether the agent has only added commits of its own to the slot's branch, under another name."""
    if tree.unfinished_operation() or not tree.git.contains("HEAD", left):
        return False
    added = set(tree.git("rev-list", f"{base}..HEAD").split())
    return bool(added) and added <= tree.commits_made()


def _with_earlier_work(project: Project, tree: Worktree, marker: Marker, commit: str) -> str:
    """What was saved before came into the slot uncommitted, so the agent's commits may lack some of it."""
    git, base, earlier = tree.git, marker.base, marker.branch_was
    if not base or not earlier:
        return commit
    since = project.repository.fork_point(project.destination, earlier) or base
    resumed = three_way.apply(
        git, base, since, earlier, three_way.Resolver((), lambda *_: None)
    ).tree
    changed = partial(git.paths, "diff-tree", "-r", "--name-only", "--no-renames", base)
    lacked = set(changed(resumed)) - set(changed(commit))
    if not lacked:
        return commit
    content = objects.changed_tree(
        git, commit, dict.fromkeys(lacked) | objects.entries(git, resumed, lacked)
    )
    return objects.write_commit(git, content, [commit], f"{UNFINISHED} {marker.task}")


def _move_branch(tree: Worktree, marker: Marker, commit: str) -> bool:
    expected = (marker.branch_was or "",) if marker.works_on else ()
    return (
        bool(marker.branch)
        and tree.git.attempt("update-ref", f"refs/heads/{marker.branch}", commit, *expected).ok
    )


def rescue(project: Project, tree: Worktree, task_id: int | None, commit: str) -> None:
    ref = rescue_ref(f"task-{task_id}", commit)
    tree.git("update-ref", ref, commit)
    _note_rescues(project, task_id, [ref])


def _note_rescues(project: Project, task_id: int | None, refs: Sequence[str]) -> None:
    for ref in refs:
        project.store.update(partial(work.note_rescue, task_id=task_id, ref=ref))


@contextmanager
def in_private_repository(project: Project, tree: Worktree, borrower: Borrower) -> Iterator[Path]:
    """Yield the git folder that a command in this worktree has to itself. Afterwards, an agent's commits are ours."""
    private = private_repository.lend(tree.path, borrower)
    try:
        yield private
    finally:
        with tree.saving():
            space = Workspace.at(tree.path)
            _note_rescues(project, space.task_id if space else None, private_work.bring_over(tree))
            private_repository.end(tree.path)


def save_or_set_aside(project: Project, space: Workspace) -> bool:
    """False if git cannot hold the work. The worktree is then kept whole under another name, out of the way."""
    try:
        save(project, space.path)
        if not (space.may_hold_work and Worktree(space.path).nested_work()):
            return True
        why = "it has work in an inner repository"
    except QueueError as error:
        if error.code not in ("git_failed", "add_refused"):  # a kill or a full disk passes
            raise
        why = error.message
    kept = set_aside(project, space.path)
    write_marker(kept, Marker(project.name))
    with suppress(QueueError):
        Worktree(kept).detach()
    project.store.update(lambda queue: work.note_set_aside(queue, space.task_id, f"{kept}: {why}"))
    return False


def set_aside(project: Project, path: Path) -> Path:
    return project.repository.set_aside(path, project.worktrees.path(path.name).parent)


def release_slot(path: Path, commit: str | None) -> bool:
    """Put a slot's finished commit on its task's branch, which frees the slot. False if the task has moved on."""
    tree = Worktree(path)
    with tree.saving():
        space = Workspace.at(path)
        if space is None or (commit and not _move_branch(tree, space.marker, commit)):
            return False
        write_marker(path, _idle(space.marker, tree.git("rev-parse", "HEAD^{tree}")))
        return True


def save_and_free_slot(project: Project, path: Path) -> None:
    space = Workspace.at(path)
    if space and space.state != "idle" and save_or_set_aside(project, space):
        saved = (Workspace.at(path) or space).marker
        write_marker(path, _idle(saved, saved.saved_tree))


def _idle(marker: Marker, content: str | None) -> Marker:
    """It remembers enough to show whether someone edits there afterwards."""
    idle = Marker(marker.project, saved_tree=content, copied=marker.copied, set_up=marker.set_up)
    return replace(idle, ignored=marker.ignored, ready_at=marker.ready_at)


def has_new_edits(space: Workspace) -> bool:
    """Since its work was last saved."""
    if not (space.may_hold_work or space.marker.saved_tree):
        return False
    tree = Worktree(space.path)
    if space.state == "in_use" and not tree.uncommitted():  # its commits are on a branch
        return False
    return tree.snapshot(UNFINISHED)[1] != space.marker.saved_tree


def rescue_idle(project: Project, path: Path) -> None:
    """A person may have worked in a slot between two runs."""
    space = Workspace.at(path)
    if space and space.state == "idle" and has_new_edits(space):
        commit, _ = Worktree(path).snapshot(f"Edits found in {path.name}")
        ref = rescue_ref(path.name, commit)
        project.repository.git("update-ref", ref, commit)
        project.notify(f"{path} had edits that were no task's. They are kept in {ref}")


def remove(project: Project, path: Path) -> bool:
    """False if it holds work that no ref can."""
    rescue_idle(project, path)
    save(project, path)
    if Worktree(path).nested_work():
        return False
    project.repository.remove_worktree(path)
    if path.parent != project.worktrees.folder:
        with suppress(OSError):  # an earlier folder goes with its last worktree
            path.parent.rmdir()
    return True


def remove_landed(project: Project, space: Workspace) -> None:
    """Its work is on the target, so there is nothing to save."""
    content = Worktree(space.path).git("rev-parse", "HEAD^{tree}")
    write_marker(space.path, replace(space.marker, branch=None, saved_tree=content))
    remove(project, space.path)
