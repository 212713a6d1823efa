"""The user's stash, which can swap a task list or the settings for an older version."""

from typing import NamedTuple

from agent_queue.git.command import Git
from agent_queue.git.discovery import require_checkout, uses_reftable

NEWEST = 20  # a stash that swaps a file is a recent one


def is_as_committed(git: Git, name: str) -> bool:
    """Return whether git tracks this file, and it has no changes."""
    spec = f":(literal){name}"
    if not git.paths("ls-files", "--", spec):
        return False
    return not git.paths("status", "--porcelain", "--", spec)


class Stash(NamedTuple):
    commit: str
    made_at: int


def _may_exist(git: Git, file: str) -> bool:
    """Return whether this file of the git folder may exist, without starting a process.

    Most repositories have no stash. Only git can tell that where the refs are in a reftable.
    """
    checkout = require_checkout(git.top)
    folders = (checkout.git_dir, checkout.common_dir)
    return uses_reftable(checkout.common_dir) or any((folder / file).exists() for folder in folders)


def listed(git: Git) -> list[Stash]:
    """Return the stashes, newest first."""
    if not _may_exist(git, "logs/refs/stash"):
        return []
    flags = ("--walk-reflogs", "--no-show-signature", "--format=%H %ct")
    lines = git.attempt("log", *flags, "refs/stash", "--").out.splitlines()
    return [Stash(commit, int(made_at)) for commit, made_at in map(str.split, lines)]


def holds_edit(git: Git, name: str, since: float) -> bool:
    """Return whether a stash that was made after that time has an edit of this file."""
    recent = [stash.commit for stash in listed(git)[:NEWEST] if stash.made_at >= int(since)]
    for commit in (*recent, *_autostashes(git)):
        spec = f":(literal){name}"
        if not git.attempt("diff-tree", "--quiet", "-r", f"{commit}^", commit, "--", spec).ok:
            return True
    return False


def _autostashes(git: Git) -> list[str]:
    """Return the stashes that a stopped merge or rebase keeps outside the stash list."""
    git_dir = require_checkout(git.top).git_dir
    records = (git_dir / folder / "autostash" for folder in ("rebase-merge", "rebase-apply"))
    found = [record.read_text().strip() for record in records if record.exists()]
    if _may_exist(git, "MERGE_AUTOSTASH"):
        of_merge = git.commit_of("MERGE_AUTOSTASH")
        if of_merge:
            found.append(of_merge)
    return found
