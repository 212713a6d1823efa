"""Bringing what an agent or a hook did in its private repository over to the linked worktree.

A confined command wrote that repository, so no git of ours runs in it. We read its refs as files, and copy its objects.
"""

import json
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.text import listing
from agent_queue.git import local_tools, objects, private_repository, submodules
from agent_queue.git.marker import read_marker
from agent_queue.git.private_repository import Loan
from agent_queue.git.repository import rescue_ref
from agent_queue.git.worktree import LEFT_STASH, LOST_LINKS, UNFINISHED_OPERATIONS, Worktree
from agent_queue.system import files

_MOST_MOVES = 200  # of HEAD, which are made again one by one
_GITLINK = "160000"


class Move(NamedTuple):
    """One entry of a reflog."""

    commit: str
    message: str


def bring_over(tree: Worktree, index: Path | None = None, has_passed: bool = False) -> list[str]:
    """Return the rescue refs that now hold what was left on other branches or in the stash.

    The private repository stays in place, because a command that has outlived its runner may still be using it.
    """
    loan, private = private_repository.current_loan(tree.git_dir), tree.path / ".git"
    if loan is None:
        return []
    rescued: list[str] = []
    is_the_one_lent = (
        not private.is_symlink() and (private / private_repository.GLOBAL_CONFIG).is_file()
    )
    if is_the_one_lent and not local_tools.is_confined(tree.git_dir):
        submodules.accept_added(tree.git, tree.common_dir, private / "config")
    if is_the_one_lent and loan.borrower != "check":
        try:
            rescued = _bring_over(tree, loan, private, index or tree.git_dir / "index", has_passed)
        except QueueError as error:
            if error.code != "git_failed":  # a kill or a full disk passes
                raise
            # The files still count as the work, and the history that we cannot read is kept whole.
            shutil.move(private, tree.place_for_history(tree.path.name))
            private.mkdir()
    private_repository.forget_loan(tree.git_dir)
    return rescued


def restore_stashed_work(tree: Worktree) -> None:
    """Put back the files of an agent that stashed all of its work, and never came to its `pop`."""
    stash = files.read_record(tree.git_dir / LEFT_STASH, str)
    if (
        stash
        and tree.git.commit_of(f"{stash}^") == tree.git.commit_of("HEAD")
        and _has_no_edits(tree)
    ):
        _write_files_of(tree, stash)


def missing_work(tree: Worktree) -> str | None:
    """Say which of an agent's changes its files lack, so that what would be committed is not all that it did."""
    if links := files.read_record(tree.git_dir / LOST_LINKS, list[str]):
        return f"it moved the submodule {listing(links)} without checking that commit out"
    stash = files.read_record(tree.git_dir / LEFT_STASH, str)
    if stash and (lacking := _lacking_from(tree, stash)):
        return f"it left changes to {listing(lacking)} in a stash. If they are wanted: git stash apply {stash}"
    return None


def _lacking_from(tree: Worktree, stash: str) -> list[str]:
    """Return the files that this stash changes, and that are here as they were before it."""
    changed = partial(tree.git.paths, "diff-tree", "-r", "--name-only", "--no-renames", f"{stash}^")
    stashed = set(changed(stash))
    if tree.git.commit_of(f"{stash}^3"):
        stashed.update(objects.entries(tree.git, f"{stash}^3"))
    return sorted(stashed.difference(changed(tree.content())))


def _bring_over(
    tree: Worktree, loan: Loan, private: Path, index: Path, has_passed: bool
) -> list[str]:
    stashes = [move.commit for move in _reflog(private / "logs" / "refs" / "stash")]
    if stashes:
        _copy_objects(tree, loan, private, stashes)
        files.write_record(tree.git_dir / LEFT_STASH, stashes[-1])
    strays = _follow_history(tree, loan, private) if loan.borrower == "agent" else []
    rescued = [_rescue(tree, commit) for commit in (*strays, *stashes)]
    if loan.borrower == "hook" and stashes and (not has_passed or _lacking_from(tree, stashes[-1])):
        _undo_stash_of_hook(tree, stashes[-1])
    elif private_repository.index_written_at(private) not in (0, loan.index_written_at):
        _stage_alike(tree, private / "index", index)
    return rescued


def _follow_history(tree: Worktree, loan: Loan, private: Path) -> list[str]:
    """Move HEAD and its branch as the agent moved them. Return the commits that it left on other branches."""
    git, own_branch = tree.git, f"refs/heads/{loan.branch}"
    if any((private / name).exists() for name in UNFINISHED_OPERATIONS):
        (tree.git_dir / "sequencer").mkdir(exist_ok=True)  # the only one of them that may be empty
    branches, head = _branches(private), _text(private / "HEAD").strip().removeprefix("ref: ")
    moves = _reflog(private / "logs" / "HEAD")[-_MOST_MOVES:]
    if not moves and branches == loan.branches and head in (own_branch, loan.head):
        return []
    commit = branches.get(head) if head.startswith("refs/") else head
    moved = [tip for tip in branches.values() if tip not in loan.branches.values()]
    _copy_objects(
        tree, loan, private, [*(move.commit for move in moves), *moved, commit or loan.head]
    )
    for move in (*moves, Move(commit or loan.head, "as its agent left it")):
        git(
            "update-ref",
            "--no-deref",
            "-m",
            move.message or "moved",
            "--end-of-options",
            "HEAD",
            move.commit,
        )
    if own_branch in branches:
        git("update-ref", "--end-of-options", own_branch, branches[own_branch])
    if head == own_branch and commit:
        git("symbolic-ref", "HEAD", own_branch)
    return [
        tip for tip in moved if tip != branches.get(own_branch) and not git.contains("HEAD", tip)
    ]


def _copy_objects(tree: Worktree, loan: Loan, private: Path, commits: Sequence[str]) -> None:
    """Through a pack, so that git itself works out each object's name from its content."""
    wanted = "".join(f"{commit}\n" for commit in (*commits, f"^{loan.head}")).encode()
    borrowed = {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(private / "objects"), ensure_ascii=False)
    }
    pack = tree.git.must(
        "pack-objects", "--quiet", "--revs", "--stdout", stdin=wanted, env=borrowed
    ).raw
    tree.git("unpack-objects", "-q", stdin=pack)
    for large_file in (private / "lfs" / "objects").glob("*/*/*"):
        kept = tree.common_dir / large_file.relative_to(private)
        if large_file.is_file() and not large_file.is_symlink() and not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            draft = shutil.copy(large_file, tree.git_dir / f"lfs-{time.time_ns()}")
            os.replace(draft, kept)


def _rescue(tree: Worktree, commit: str) -> str:
    marker = read_marker(tree.path)
    ref = rescue_ref(f"task-{marker.task}" if marker and marker.task else "hook", commit)
    tree.git("update-ref", ref, commit)
    return ref


def _undo_stash_of_hook(tree: Worktree, stash: str) -> None:
    """A hook that failed or was killed has not given the work back. A worker may have edited again since."""
    marker = read_marker(tree.path)
    is_runners = marker is not None and marker.token is None
    if is_runners or _lacking_from(tree, stash):
        _write_files_of(tree, stash)


def _has_no_edits(tree: Worktree) -> bool:
    return tree.git.attempt("diff", "--quiet", "HEAD", "--").ok


def _write_files_of(tree: Worktree, stash: str) -> None:
    deleted = tree.git.paths(
        "diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=D", f"{stash}^", stash
    )
    tree.write_files(stash, deleted)
    tree.git("restore", f"--source={stash}", "--worktree", "--", ":/")
    if untracked := tree.git.commit_of(f"{stash}^3"):
        tree.git.attempt("restore", f"--source={untracked}", "--overlay", "--worktree", "--", ":/")


def _stage_alike(tree: Worktree, theirs: Path, ours: Path) -> None:
    """From the files, so that their blobs are written to the checkout's repository, through its filters."""

    def entries(index: Path) -> set[str]:
        return set(
            tree.git("ls-files", "-z", "--stage", env={"GIT_INDEX_FILE": str(index)}).split("\0")
        )

    before, after = entries(ours), entries(theirs)
    links = {entry for entry in after - before if entry.startswith(_GITLINK)}
    if local_tools.is_confined(
        tree.git_dir
    ):  # our git would enter such a repository, and obey its config
        before, after = (
            {entry for entry in side if not entry.startswith(_GITLINK)} for side in (before, after)
        )
    staged = {entry.partition("\t")[2] for entry in after - before}
    dropped = {entry.partition("\t")[2] for entry in before - after} - staged
    for names, flags in (
        (dropped, ["--force-remove"]),
        (staged, ["--add", "--replace", "--remove"]),
    ):
        if names:
            listed = os.fsencode("\0".join(sorted(names)))
            tree.git.attempt(
                "update-index",
                *flags,
                "-z",
                "--stdin",
                stdin=listed,
                env={"GIT_INDEX_FILE": str(ours)},
            )
    if links and (tree.path / ".gitmodules").exists():
        files.write_record(
            tree.git_dir / LOST_LINKS, [entry.partition("\t")[2] for entry in links - entries(ours)]
        )


def _branches(private: Path) -> dict[str, str]:
    packed = (line.partition(" ") for line in _text(private / "packed-refs").splitlines())
    branches = {name: commit for commit, _, name in packed if name.startswith("refs/heads/")}
    for path in (private / "refs" / "heads").rglob("*"):
        commit = _text(path).strip()
        if commit.isalnum() and path.suffix != ".lock":
            branches[str(path.relative_to(private))] = commit
    return branches


def _reflog(path: Path) -> list[Move]:
    moves = []
    for line in _text(path).split("\n"):
        details, _, message = line.partition("\t")
        with suppress(IndexError):
            commit = details.split()[1]
            if commit.strip("0"):
                moves.append(Move(commit, message))
    return moves


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""
