"""Committing an agent's work through the project's own hooks."""

import re

from agent_queue.core.commit_messages import MESSAGE_REFUSED
from agent_queue.core.errors import QueueError
from agent_queue.core.text import listing, tail_of
from agent_queue.git.command import Result
from agent_queue.git.worktree import Worktree

_AGAIN = "mend that, then run the same command again"


def commit_all(tree: Worktree, message: str, base: str) -> str | None:
    """Commit what is left. `base` is where the work began. None if nothing was left."""
    if nested := tree.nested_work(base):
        tree.absorb_scaffolds(base)
        nested = tree.nested_work(base)
    if nested:
        problem = f"{listing(nested)} is a repository of its own, which is no submodule or has work that is not pushed."
        raise QueueError(
            "nested_work", problem, "remove its .git, or make it a submodule and push its work"
        )
    tree.stage_all()
    if marked := _conflict_markers(tree, base):
        raise QueueError(
            "conflict_markers", f"Conflict markers remain in {listing(marked)}.", "resolve them"
        )
    for is_last_try in (False, True):
        if tree.git.attempt("diff", "--cached", "--quiet").ok:
            break
        result = _commit(tree, message)
        if result.ok:
            return tree.git("rev-parse", "HEAD")
        # Formatting hooks mend the files and fail, expecting a second try.
        if is_last_try or tree.git.attempt("diff", "--quiet").ok:
            raise _refusal(tree, result)
        tree.stage_all()
    return None


def run_pre_commit(tree: Worktree) -> None:
    """On what is staged, for a commit that is made without `git commit`."""
    result = tree.git_with_hooks.attempt("hook", "run", "--ignore-missing", "pre-commit")
    if not result.ok:
        raise QueueError(
            "commit_refused",
            f"The pre-commit hook refused it: {tail_of(result.out + result.err)}",
            _AGAIN,
        )


def reword(tree: Worktree, message: str) -> None:
    result = _commit(tree, message, "--amend", "--only")
    if not result.ok:
        raise _refusal(tree, result)


def _commit(tree: Worktree, message: str, *flags: str) -> Result:
    (tree.git_dir / "COMMIT_EDITMSG").unlink(missing_ok=True)
    command = ("commit", "--quiet", "--cleanup=whitespace", "--file=-", *flags)
    return tree.git_with_hooks.attempt(*command, stdin=message.encode(errors="surrogateescape"))


def _refusal(tree: Worktree, result: Result) -> QueueError:
    said = tail_of(result.out + result.err)
    if (
        result.is_out_of_space or "failed to write commit object" in result.err
    ):  # as when a signing key is locked
        return result.failure("git_failed", "git could not write the commit")
    # Git writes the message out only once the pre-commit hook has passed.
    if (tree.git_dir / "COMMIT_EDITMSG").exists():
        return QueueError(
            MESSAGE_REFUSED,
            f"The commit message was refused: {said}",
            "agent-queue done --message TEXT",
        )
    return QueueError("commit_refused", f"git commit was refused: {said}", _AGAIN)


def _conflict_markers(tree: Worktree, base: str) -> list[str]:
    pattern = "^(<{7}|>{7}) "
    suspects = tree.git.paths(
        "diff", "--cached", "--name-only", "--diff-filter=d", f"-G{pattern}", base
    )

    def count(revision: str) -> int:
        return len(
            re.findall(
                pattern.encode(), tree.git.attempt("cat-file", "blob", revision).raw, re.MULTILINE
            )
        )

    return [name for name in suspects if count(f":0:{name}") > count(f"{base}:{name}")]
