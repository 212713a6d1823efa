"""Building the commit that a branch would become on top of the target, in a worktree of our own."""

from collections.abc import Callable, Collection

from agent_queue.core.errors import QueueError
from agent_queue.git.command import Result
from agent_queue.git.worktree import Worktree

# (path, base, ours, theirs) -> the merged text, or None if it really conflicts
Resolver = Callable[[str, str, str, str], str | None]


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        self.files = tuple(files)


def replay(
    tree: Worktree,
    tip: str,
    head: str,
    since: str,
    branch: str,
    rebase: bool,
    lists: Collection[str],
    resolve: Resolver,
) -> str:
    """Put the commits after `since` on `tip`, and return the new tip. Conflicts in `lists` go to the resolver."""
    git = tree.git
    if not git.attempt("merge-base", tip, head).ok:
        raise QueueError("unrelated_branch", f"{branch} shares no history with the target.", f"git log {branch}")
    # A rebase would drop what was resolved in the branch's own merge commits.
    if rebase and not git("rev-list", "--merges", "-1", f"{since}..{head}"):
        flags = ("--merge", "--empty=drop", "--no-update-refs", "--no-autosquash", "--no-autostash", "--no-fork-point")
        result = git.attempt("rebase", "--quiet", *flags, "--onto", tip, since, head)
        while not result.ok:
            resolve_or_raise(tree, result, lists, resolve)
            result = git.attempt("rebase", "--continue")
    else:
        git("checkout", "--quiet", "--detach", tip, "--")
        message = ("-m", f"Merge branch '{branch}'")
        result = git.attempt("merge", "--quiet", "--ff" if rebase else "--no-ff", "--no-autostash", *message, head)
        if not result.ok:
            resolve_or_raise(tree, result, lists, resolve)
            git("commit", "--quiet", *message)
    return git("rev-parse", "HEAD")


def apply_uncommitted(tree: Worktree, work: str, lists: Collection[str], resolve: Resolver) -> tuple[str, ...]:
    """Bring a commit's changes into the worktree. Returns the files in which conflicts are marked."""
    flags = ("--quiet", "--squash", "--ff", "--no-autostash", "--no-verify-signatures")
    try:
        if not (result := tree.git.attempt("merge", *flags, work)).ok:
            resolve_or_raise(tree, result, lists, resolve)
    except Conflict as conflict:
        tree.git("update-index", "--add", "--remove", "--", *conflict.files)  # a sandboxed agent cannot
        return conflict.files
    return ()


def resolve_or_raise(tree: Worktree, failure: Result, lists: Collection[str], resolve: Resolver) -> None:
    conflicted = tree.conflicted()
    if not conflicted:
        raise QueueError("git_failed", f"git could not apply the branch: {failure.complaint}")
    if remaining := [path for path in conflicted if path not in lists or not _resolved(tree, path, resolve)]:
        raise Conflict(remaining)


def _resolved(tree: Worktree, path: str, resolve: Resolver) -> bool:
    stages = [tree.git.attempt("cat-file", "--filters", f":{stage}:{path}") for stage in (1, 2, 3)]
    if not all(stage.ok for stage in stages):
        return False
    base, ours, theirs = (stage.raw.decode(errors="surrogateescape") for stage in stages)
    if (merged := resolve(path, base, ours, theirs)) is None:
        return False
    (tree.path / path).write_bytes(merged.encode(errors="surrogateescape"))
    tree.git("update-index", "--add", "--", path)
    return True


def amend(tree: Worktree, paths: Collection[str]) -> str:
    """Fold our ticks into the last commit. Its content and message have been through the hooks already."""
    tree.git("update-index", "--", *paths)
    flags = ("--amend", "--no-edit", "--no-verify", "--allow-empty", "--allow-empty-message", "--cleanup=verbatim")
    tree.git("commit", "--quiet", *flags)
    return tree.git("rev-parse", "HEAD")
