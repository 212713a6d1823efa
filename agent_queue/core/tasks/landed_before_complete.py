"""Done means landed: whether a task's work allows it to be called complete."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.text import listing


class Head(NamedTuple):
    """A head is a commit that may hold the task's work.

    It is a branch's, a worktree's, or one that another machine pushed.
    """

    landed_as: str | None  # its commit on the target, if we put it there
    has_changes: bool  # that the target lacks


class BranchFacts(NamedTuple):
    """This is what git shows of a branch that may hold a task's work."""

    name: str
    heads: Sequence[Head]  # less the task's base, which is no work
    worktree: str | None = None
    uncommitted: Sequence[str] = ()
    last_merged_as: str | None = None  # for a branch that is gone


def branches_to_examine(
    task: Task, named: str | None, named_exists: bool, callers: str | None
) -> list[str]:
    """Return the branches that must have landed before the task may be completed.

    The last is the one that the task is recorded under. `callers` is the branch of the caller's own
    worktree.
    """
    if named:
        if callers and not named_exists:  # the name may be mistyped
            return [callers, named]
        return [named]

    # A new owner may leave the branch that it inherited, and work on one of its own.
    is_inherited = task.claim is not None and not task.is_runners and task.work.worktree is not None
    if is_inherited and callers:
        return [callers]
    branch = task.work.branch or callers
    return [branch] if branch else []


def unlanded(branch: BranchFacts) -> str | None:
    """Return a sentence on the branch's work that has not landed, if there is any."""
    if branch.uncommitted:
        return f"{listing(branch.uncommitted)} in {branch.worktree} has not landed."
    if any(head.has_changes and not head.landed_as for head in branch.heads):
        return f"{branch.name} holds commits that have not landed."
    return None


def require_landed(task: Task, branch: BranchFacts) -> str | None:
    """Raise unless all of the branch's work has landed. Return its commit there, if we know it."""
    if message := unlanded(branch):
        if branch.uncommitted:
            raise QueueError("not_landed", message, f"agent-queue done {task.id}")
        message += " (--force completes it anyway.)"
        raise QueueError("not_landed", message, f"agent-merge {branch.name}")

    for head in branch.heads:
        if head.landed_as:
            return head.landed_as
    return branch.last_merged_as
