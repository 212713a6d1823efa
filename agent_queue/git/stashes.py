"""Telling a file that the user changed from one that `git stash` took away for a while."""

from agent_queue.git.command import Git

NEWEST = 20


def is_as_committed(git: Git, name: str) -> bool:
    spec = f":(literal){name}"
    return bool(git.paths("ls-files", "--", spec)) and not git.paths("status", "--porcelain", "--", spec)


def holds_edit(git: Git, name: str, since: float) -> bool:
    """Whether a stash that was made after that time has an edit of this file."""
    listed = git.attempt("rev-list", "--walk-reflogs", "--timestamp", f"-{NEWEST}", "refs/stash", "--").out
    for line in listed.splitlines():
        made_at, stash = line.split()
        is_recent = int(made_at) >= int(since)
        if (
            is_recent
            and not git.attempt("diff-tree", "--quiet", "-r", f"{stash}^", stash, "--", f":(literal){name}").ok
        ):
            return True
    return False
