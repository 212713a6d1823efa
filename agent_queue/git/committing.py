"""Committing an agent's work through the project's own hooks."""

from agent_queue.core.commit_messages import MESSAGE_REFUSED
from agent_queue.core.errors import QueueError
from agent_queue.core.text import listing, tail_of
from agent_queue.git import conflict_markers
from agent_queue.git.command import Result
from agent_queue.git.worktree import Worktree

_AGAIN = "fix that, then run the same command again"


def commit_all(tree: Worktree, message: str, base: str, fallback: str = "") -> str | None:
    """Commit what is uncommitted, and return the commit, or None if there was nothing.

    `base` is where the work began. If a hook refuses the message, the `fallback` is tried.
    """
    _refuse_nested_work(tree, base)
    tree.stage_all()
    if marked := _files_with_new_markers(tree, base):
        raise QueueError(
            "conflict_markers", f"Conflict markers remain in {listing(marked)}.", "resolve them"
        )

    for is_last_try in (False, True):
        if tree.git.attempt("diff", "--cached", "--quiet").ok:
            break
        result = _commit(tree, message)
        may_fall_back = not result.ok and fallback not in ("", message)
        if may_fall_back and _refusal(tree, result).code == MESSAGE_REFUSED:
            result = _commit(tree, fallback)
        if result.ok:
            return tree.git("rev-parse", "HEAD")
        # Formatting hooks fix the files and fail, expecting a second try.
        if is_last_try or tree.git.attempt("diff", "--quiet").ok:
            raise _refusal(tree, result)
        tree.stage_all()
    return None


def _refuse_nested_work(tree: Worktree, base: str) -> None:
    """Raise if an inner repository has work that no commit can hold. Absorb scaffolds first."""
    if not tree.nested_work(base):
        return
    tree.absorb_scaffolds(base)
    if nested := tree.nested_work(base):
        raise QueueError(
            "nested_work",
            f"{listing(nested)} is a repository of its own, "
            "which is no submodule or has work that is not pushed.",
            "remove its .git, or make it a submodule and push its work",
        )


def run_pre_commit(tree: Worktree) -> None:
    """Run the pre-commit hook on what is staged, for a commit made without `git commit`."""
    result = tree.git_with_hooks.attempt("hook", "run", "--ignore-missing", "pre-commit")
    if not result.ok:
        raise QueueError(
            "commit_refused",
            f"The pre-commit hook refused it: {tail_of(result.out + result.err)}",
            _AGAIN,
        )


def reword(tree: Worktree, message: str) -> None:
    """Replace the last commit's message. Raise if a hook refuses."""
    result = _commit(tree, message, "--amend", "--only")
    if not result.ok:
        raise _refusal(tree, result)


def _commit(tree: Worktree, message: str, *flags: str) -> Result:
    """Run `git commit` with the project's hooks.

    The old COMMIT_EDITMSG is removed first, so that a new one shows how far git got.
    """
    (tree.git_dir / "COMMIT_EDITMSG").unlink(missing_ok=True)
    command = ("commit", "--quiet", "--cleanup=whitespace", "--file=-", *flags)
    return tree.git_with_hooks.attempt(*command, stdin=message.encode(errors="surrogateescape"))


def _refusal(tree: Worktree, result: Result) -> QueueError:
    """Return the error for a failed commit: git's own fault, its message or its content."""
    said = tail_of(result.out + result.err)
    # The second happens when a signing key is locked, for example.
    if result.is_out_of_space or "failed to write commit object" in result.err:
        return result.failure("git_failed", "git could not write the commit")
    # Git writes the message out only once the pre-commit hook has passed.
    if (tree.git_dir / "COMMIT_EDITMSG").exists():
        return QueueError(
            MESSAGE_REFUSED,
            f"The commit message was refused: {said}",
            "agent-queue done --message TEXT",
        )
    return QueueError("commit_refused", f"git commit was refused: {said}", _AGAIN)


def _files_with_new_markers(tree: Worktree, base: str) -> list[str]:
    """Return the staged files that have more conflict markers than they had in `base`."""
    pickaxe = f"-G{conflict_markers.PATTERN}"
    suspects = tree.git.paths("diff", "--cached", "--name-only", "--diff-filter=d", pickaxe, base)

    marked = []
    for name in suspects:
        staged = conflict_markers.count(tree.git, f":0:{name}")
        if staged > conflict_markers.count(tree.git, f"{base}:{name}"):
            marked.append(name)
    return marked
