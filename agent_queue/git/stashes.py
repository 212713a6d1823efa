"""The user's stash, which can swap a task list or the settings for an older version."""

from typing import NamedTuple

from agent_queue.git.command import Git
from agent_queue.git.discovery import require_checkout, uses_reftable

NEWEST = 20  # a stash that swaps a file is a recent one


def is_as_committed(git: Git, name: str) -> bool:
    spec = f":(literal){name}"
    return bool(git.paths("ls-files", "--", spec)) and not git.paths(
        "status", "--porcelain", "--", spec
    )


class Stash(NamedTuple):
    commit: str
    made_at: int


def _may_exist(git: Git, file: str) -> bool:
    """Most repositories have no stash, which shows without a process unless the refs are in a table."""
    checkout = require_checkout(git.top)
    folders = (checkout.git_dir, checkout.common_dir)
    return uses_reftable(checkout.common_dir) or any((folder / file).exists() for folder in folders)


def listed(git: Git) -> list[Stash]:
    if not _may_exist(git, "logs/refs/stash"):
        return []
    flags = ("--walk-reflogs", "--no-show-signature", "--format=%H %ct")
    lines = git.attempt("log", *flags, "refs/stash", "--").out.splitlines()
    return [Stash(commit, int(made_at)) for commit, made_at in map(str.split, lines)]


def holds_edit(git: Git, name: str, since: float) -> bool:
    """Whether a stash that was made after that time has an edit of this file."""
    recent = [stash.commit for stash in listed(git)[:NEWEST] if stash.made_at >= int(since)]
    for commit in (*recent, *_autostashes(git)):
        if not git.attempt(
            "diff-tree", "--quiet", "-r", f"{commit}^", commit, "--", f":(literal){name}"
        ).ok:
            return True
    return False


def _autostashes(git: Git) -> list[str]:
    """A merge or rebase that has stopped keeps its own outside the list."""
    git_dir = require_checkout(git.top).git_dir
    records = (git_dir / folder / "autostash" for folder in ("rebase-merge", "rebase-apply"))
    found = [record.read_text().strip() for record in records if record.exists()]
    of_merge = _may_exist(git, "MERGE_AUTOSTASH") and git.commit_of("MERGE_AUTOSTASH")
    return [*found, of_merge] if of_merge else found
