"""The file that says what one of our worktrees is for."""

import re
from pathlib import Path

from msgspec import Struct

from agent_queue.git.discovery import checkout_at, require_checkout
from agent_queue.system import files

_FILE_NAME = "agent-queue.json"


class Marker(Struct, omit_defaults=True):
    """What one of our worktrees is for. It lives in that worktree's git folder."""

    project: str
    task: int | None = None
    token: str | None = None
    # Where its work belongs, until that is saved.
    branch: str | None = None
    # The branch that is checked out, where that is another.
    works_on: str | None = None
    # With `works_on`: where `branch` stood, so that newer work is never overwritten.
    branch_was: str | None = None
    # The commit that its work stands on.
    base: str | None = None
    saved_tree: str | None = None
    # The files that were copied from the main checkout. They are never committed.
    copied: list[str] = []
    # The files that set-up left, each with its mtime and checksum. They are no work until edited.
    set_up: dict[str, tuple[int, int]] = {}
    # What git ignored when it was ready, with a slash after each folder.
    ignored: list[str] = []
    # When it was ready, in nanoseconds.
    ready_at: int = 0
    # The target as it was at the claim, for where no setting names one.
    target: str | None = None
    # Whether it began from saved work that no hook has seen, however that has been amended since.
    unvetted: bool = False
    ready: bool = False


def read_marker(top: Path) -> Marker | None:
    """Return the worktree's marker, or None if it is not one of our worktrees."""
    checkout = checkout_at(top)
    if checkout is None:
        return None
    return files.read_record(checkout.git_dir / _FILE_NAME, Marker)


def write_marker(top: Path, marker: Marker) -> None:
    files.write_record(require_checkout(top).git_dir / _FILE_NAME, marker)


def task_worktree_name(task_id: int, token: str) -> str:
    """Return the name of a claim's worktree.

    Each claim has its own, so that a former owner never finds the new owner's token.
    """
    return f"task-{task_id}-{token[:6]}"


def task_named_by(worktree_name: str) -> tuple[int, str] | None:
    """Return the task's id and the start of the claim's token, from a worktree's name."""
    found = re.fullmatch(r"task-(\d+)-(\w+)", worktree_name)
    if found is None:
        return None
    return int(found[1]), found[2]
