"""Bringing what an agent or a hook did in its private repository over to the linked worktree.

A sandboxed command wrote that repository, so no git of ours runs in it. We read its refs as files,
and copy its objects.
"""

import json
import logging
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.text import listing
from agent_queue.git import local_tools, objects, private_repository, submodules
from agent_queue.git.command import nul_separated
from agent_queue.git.marker import read_marker
from agent_queue.git.private_repository import Loan
from agent_queue.git.repository import rescue_ref
from agent_queue.git.worktree import LEFT_STASH, LOST_LINKS, UNFINISHED_OPERATIONS, Worktree
from agent_queue.system import files

log = logging.getLogger(__name__)

_MOST_MOVES = 200  # of HEAD, which are made again one by one


class Move(NamedTuple):
    """One entry of a reflog."""

    commit: str
    message: str


def bring_over(tree: Worktree, index: Path | None = None, has_passed: bool = False) -> list[str]:
    """Bring a command's commits and staged files from its private repository into ours.

    Return the rescue refs that now hold what it left on other branches or in the stash. The private
    repository stays in place, because a command that has outlived its runner may still be using it.
    """
    loan = private_repository.current_loan(tree.git_dir)
    if loan is None:
        return []

    private = tree.path / ".git"
    is_the_one_lent = (
        not private.is_symlink() and (private / private_repository.GLOBAL_CONFIG).is_file()
    )
    if is_the_one_lent and not local_tools.is_confined(tree.git_dir):
        submodules.accept_added(tree.git, tree.common_dir, private / "config")

    rescued: list[str] = []
    if is_the_one_lent and loan.borrower != "check":
        try:
            rescued = _bring_over(tree, loan, private, index or tree.git_dir / "index", has_passed)
        except QueueError as error:
            if error.code != "git_failed":  # A kill or a full disk is worth another try.
                raise
            # The files still count as the work, and the history that we cannot read is kept whole.
            kept = shutil.move(private, tree.place_for_history(tree.path.name))
            private.mkdir()
            log.info("Moved a history that git cannot read to %s: %s", kept, error.message)
    private_repository.forget_loan(tree.git_dir)
    return rescued


def restore_stashed_work(tree: Worktree) -> None:
    """Put back the files of an agent that stashed all of its work, and never came to its `pop`."""
    stash = files.read_record(tree.git_dir / LEFT_STASH, str)
    if not stash:
        return
    was_made_on_head = tree.git.commit_of(f"{stash}^") == tree.git.commit_of("HEAD")
    if was_made_on_head and _has_no_edits(tree):
        _write_files_of(tree, stash)
        log.info("Restored the stash %s: the agent left all of its work there", stash)


def missing_work(tree: Worktree) -> str | None:
    """Say which of an agent's changes its files lack, so that a commit would leave them out."""
    if links := files.read_record(tree.git_dir / LOST_LINKS, list[str]):
        return f"it moved the submodule {listing(links)} without checking that commit out"

    stash = files.read_record(tree.git_dir / LEFT_STASH, str)
    if not stash:
        return None
    lacking = _lacking_from(tree, stash)
    if not lacking:
        return None
    return (
        f"it left changes to {listing(lacking)} in a stash. "
        f"If they are wanted: git stash apply {stash}"
    )


def _lacking_from(tree: Worktree, stash: str) -> list[str]:
    """Return the files that this stash changes, and that are here as they were before it."""
    changed_since_base = ("diff-tree", "-r", "--name-only", "--no-renames", f"{stash}^")
    stashed = set(tree.git.paths(*changed_since_base, stash))
    untracked = f"{stash}^3"
    if tree.git.commit_of(untracked):
        stashed.update(objects.entries(tree.git, untracked))
    changed_here = tree.git.paths(*changed_since_base, tree.content())
    return sorted(stashed.difference(changed_here))


def _bring_over(
    tree: Worktree, loan: Loan, private: Path, index: Path, has_passed: bool
) -> list[str]:
    """Bring over a command's stashes, history and index. Return the rescue refs."""
    stashes = [move.commit for move in _reflog(private / "logs" / "refs" / "stash")]
    if stashes:
        _copy_objects(tree, loan, private, stashes)
        files.write_record(tree.git_dir / LEFT_STASH, stashes[-1])

    strays: list[str] = []
    if loan.borrower == "agent":
        strays = _follow_history(tree, loan, private)
    rescued = [_rescue(tree, commit) for commit in (*strays, *stashes)]

    if loan.borrower == "hook" and stashes and (not has_passed or _lacking_from(tree, stashes[-1])):
        _undo_stash_of_hook(tree, stashes[-1])
    elif private_repository.index_written_at(private) not in (0, loan.index_written_at):
        _stage_alike(tree, private / "index", index)
    return rescued


def _follow_history(tree: Worktree, loan: Loan, private: Path) -> list[str]:
    """Move HEAD and its branch as the agent did. Return the commits it left on other branches."""
    if any((private / name).exists() for name in UNFINISHED_OPERATIONS):
        # Of the signs of an unfinished operation, only this one may be empty.
        (tree.git_dir / "sequencer").mkdir(exist_ok=True)

    own_branch = f"refs/heads/{loan.branch}"
    branches = _branches(private)
    head = _text(private / "HEAD").strip().removeprefix("ref: ")
    moves = _reflog(private / "logs" / "HEAD")[-_MOST_MOVES:]
    if not moves and branches == loan.branches and head in (own_branch, loan.head):
        return []

    commit = branches.get(head) if head.startswith("refs/") else head
    last_move = Move(commit or loan.head, "as its agent left it")
    new_tips = [tip for tip in branches.values() if tip not in loan.branches.values()]
    visited = [move.commit for move in moves]
    _copy_objects(tree, loan, private, [*visited, *new_tips, last_move.commit])

    git = tree.git
    for move in (*moves, last_move):
        message = move.message or "moved"
        git("update-ref", "--no-deref", "-m", message, "--end-of-options", "HEAD", move.commit)
    if own_branch in branches:
        git("update-ref", "--end-of-options", own_branch, branches[own_branch])
    if head == own_branch and commit:
        git("symbolic-ref", "HEAD", own_branch)

    own_tip = branches.get(own_branch)
    return [tip for tip in new_tips if tip != own_tip and not git.contains("HEAD", tip)]


def _copy_objects(tree: Worktree, loan: Loan, private: Path, commits: Sequence[str]) -> None:
    """Copy these commits, and any Git LFS files, out of the private repository.

    They go through a pack, so that git itself works out each object's name from its content.
    """
    wanted = "".join(f"{commit}\n" for commit in (*commits, f"^{loan.head}")).encode()
    quoted_folder = json.dumps(str(private / "objects"), ensure_ascii=False)
    borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": quoted_folder}
    command = ("pack-objects", "--quiet", "--revs", "--stdout")
    pack = tree.git.must(*command, stdin=wanted, env=borrowed).raw
    tree.git("unpack-objects", "-q", stdin=pack)

    for large_file in (private / "lfs" / "objects").glob("*/*/*"):
        kept = tree.common_dir / large_file.relative_to(private)
        if large_file.is_file() and not large_file.is_symlink() and not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            draft = shutil.copy(large_file, tree.git_dir / f"lfs-{time.time_ns()}")
            os.replace(draft, kept)


def _rescue(tree: Worktree, commit: str) -> str:
    """Keep a commit under a rescue ref that is named for its task, and return the ref."""
    marker = read_marker(tree.path)
    owner = "hook"
    if marker and marker.task:
        owner = f"task-{marker.task}"
    ref = rescue_ref(owner, commit)
    tree.git("update-ref", ref, commit)
    return ref


def _undo_stash_of_hook(tree: Worktree, stash: str) -> None:
    """Put back the work that a hook stashed before it failed or was killed.

    A worker may have edited again since, so its files are written only if they lack something.
    """
    marker = read_marker(tree.path)
    is_runners = marker is not None and marker.token is None
    if is_runners or _lacking_from(tree, stash):
        _write_files_of(tree, stash)


def _has_no_edits(tree: Worktree) -> bool:
    return tree.git.attempt("diff", "--quiet", "HEAD", "--").ok


def _write_files_of(tree: Worktree, stash: str) -> None:
    """Make the worktree's files as the stash has them, including its untracked ones."""
    deleted = tree.git.paths(
        "diff-tree", "-r", "--name-only", "--no-renames", "--diff-filter=D", f"{stash}^", stash
    )
    tree.write_files(stash, deleted)
    tree.git("restore", f"--source={stash}", "--worktree", "--", ":/")
    if untracked := tree.git.commit_of(f"{stash}^3"):
        tree.git.attempt("restore", f"--source={untracked}", "--overlay", "--worktree", "--", ":/")


def _stage_alike(tree: Worktree, theirs: Path, ours: Path) -> None:
    """Stage in our index the paths that a command staged in its own.

    They are staged from the files, so that their blobs are written to the checkout's repository,
    through its filters. Submodules that cannot be staged in this way are recorded.
    """
    before = _index_entries(tree, ours)
    after = _index_entries(tree, theirs)
    new_links = _links(after - before)
    # Our git would enter such a repository, and obey its config.
    if local_tools.is_confined(tree.git_dir):
        before -= _links(before)
        after -= _links(after)

    staged = {_path_of(entry) for entry in after - before}
    dropped = {_path_of(entry) for entry in before - after} - staged
    _update_index(tree, ours, dropped, "--force-remove")
    _update_index(tree, ours, staged, "--add", "--replace", "--remove")

    if new_links and (tree.path / ".gitmodules").exists():
        lost = new_links - _index_entries(tree, ours)
        files.write_record(tree.git_dir / LOST_LINKS, [_path_of(entry) for entry in lost])


def _index_entries(tree: Worktree, index: Path) -> set[str]:
    """Return the entries of an index file, each as "MODE ID STAGE", a tab and a path."""
    listed = tree.git("ls-files", "-z", "--stage", env={"GIT_INDEX_FILE": str(index)})
    return set(listed.split("\0"))


def _path_of(index_entry: str) -> str:
    return index_entry.partition("\t")[2]


def _links(index_entries: set[str]) -> set[str]:
    """Return those of the entries that point to another repository."""
    return {entry for entry in index_entries if entry.startswith(objects.LINK_MODE)}


def _update_index(tree: Worktree, index: Path, names: set[str], *flags: str) -> None:
    """Run `git update-index` on these paths of an index file. It may fail."""
    if names:
        stdin = nul_separated(sorted(names))
        env = {"GIT_INDEX_FILE": str(index)}
        tree.git.attempt("update-index", *flags, "-z", "--stdin", stdin=stdin, env=env)


def _branches(private: Path) -> dict[str, str]:
    """Return each branch's ref and commit, read from the repository's files without git."""
    branches = {}
    for line in _text(private / "packed-refs").splitlines():
        commit, _, name = line.partition(" ")
        if name.startswith("refs/heads/"):
            branches[name] = commit

    for path in (private / "refs" / "heads").rglob("*"):
        commit = _text(path).strip()
        if commit.isalnum() and path.suffix != ".lock":
            branches[str(path.relative_to(private))] = commit
    return branches


def _reflog(path: Path) -> list[Move]:
    """Return the entries of a reflog file, oldest first, without deletions or broken lines."""
    moves = []
    for line in _text(path).split("\n"):
        details, _, message = line.partition("\t")
        with suppress(IndexError):
            commit = details.split()[1]
            if commit.strip("0"):
                moves.append(Move(commit, message))
    return moves


def _text(path: Path) -> str:
    """Return the file's text, which is empty if it is missing or is no regular file."""
    if not path.is_file():
        return ""
    return os.fsdecode(path.read_bytes())
