"""The file that says what one of our worktrees is for."""

import re
from pathlib import Path

from msgspec import Struct

from agent_queue.git.discovery import checkout_at, require_checkout
from agent_queue.system import files


class Marker(Struct, omit_defaults=True):
    """What one of our worktrees is for. It lives in that worktree's git folder."""

    project: str
    task: int | None = None
    token: str | None = None
    branch: str | None = None  # where its work belongs, until that is saved
    works_on: str | None = None  # the branch checked out, where that is another
    branch_was: str | None = (
        None  # with `works_on`: where `branch` stood, so that newer work is never overwritten
    )
    base: str | None = None  # the commit that its work stands on
    saved_tree: str | None = None
    copied: list[str] = []  # from the main checkout; they are never committed
    set_up: dict[
        str, tuple[int, int]
    ] = {}  # what set-up left, with time and checksum; no work until it is edited
    ignored: list[str] = []  # what git ignored when it was ready, with a slash after each folder
    ready_at: int = 0  # in nanoseconds
    target: str | None = None  # as it was at the claim, for where no setting names one
    unvetted: bool = (
        False  # it began from saved work that no hook has seen, however that is amended since
    )
    ready: bool = False


def read_marker(top: Path) -> Marker | None:
    checkout = checkout_at(top)
    return files.read_record(checkout.git_dir / "agent-queue.json", Marker) if checkout else None


def write_marker(top: Path, marker: Marker) -> None:
    files.write_record(require_checkout(top).git_dir / "agent-queue.json", marker)


def task_worktree_name(task_id: int, token: str) -> str:
    """Each claim has a worktree of its own, so that a former owner never finds the new owner's token."""
    return f"task-{task_id}-{token[:6]}"


def task_named_by(worktree_name: str) -> tuple[int, str] | None:
    found = re.fullmatch(r"task-(\d+)-(\w+)", worktree_name)
    return (int(found[1]), found[2]) if found else None
