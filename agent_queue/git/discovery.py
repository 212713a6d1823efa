"""Where a repository is, read from its own files: importing GitPython would double the time of a claim."""

import os
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.git import pins


class Checkout(NamedTuple):
    top: Path
    git_dir: Path
    common_dir: Path

    @property
    def linked(self) -> bool:
        return self.git_dir != self.common_dir


def working_directory() -> Path:
    """It may be gone: `done` removes the worktree that its caller stands in."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.environ.get("PWD", "/"))


def checkout_at(top: Path) -> Checkout | None:
    git_dir = pins.pinned_git_dir(top) or top / ".git"
    if git_dir.is_file():
        git_dir = (
            top / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        ).resolve()
    if not (git_dir / "HEAD").exists():
        return None
    pointer = git_dir / "commondir"
    common_dir = (
        git_dir / os.fsdecode(pointer.read_bytes()).strip() if pointer.exists() else git_dir
    )
    return Checkout(top, git_dir.resolve(), common_dir.resolve())


def uses_reftable(common_dir: Path) -> bool:
    return (common_dir / "reftable").is_dir()


def find_checkout(start: Path) -> Checkout | None:
    return next(filter(None, map(checkout_at, (start, *start.parents))), None)


def require_checkout(top: Path) -> Checkout:
    checkout = checkout_at(top)
    if checkout is None:
        raise QueueError("no_worktree", f"{top} is no longer a git worktree.")
    return checkout


def linked_checkouts(common_dir: Path) -> list[Checkout]:
    pointers = sorted(common_dir.glob("worktrees/*/gitdir"))
    tops = [
        (pointer.parent / os.fsdecode(pointer.read_bytes()).strip()).resolve().parent
        for pointer in pointers
    ]
    found = filter(None, map(checkout_at, tops))
    # A copied repository still lists the worktrees of its original.
    return [checkout for checkout in found if checkout.linked and checkout.common_dir == common_dir]
