"""Finding a repository from its own files. Starting git would slow every claim down."""

import os
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.git import pins


class Checkout(NamedTuple):
    """A worktree's top folder, its own git folder, and the one that all worktrees share."""

    top: Path
    git_dir: Path
    common_dir: Path

    @property
    def linked(self) -> bool:
        """Return whether this is a worktree other than the main checkout."""
        return self.git_dir != self.common_dir


def working_directory() -> Path:
    """Return the current folder, even if it is gone, as after `done` removed the worktree."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.environ.get("PWD", "/"))


def checkout_at(top: Path) -> Checkout | None:
    """Return the checkout whose top folder this is, or None if it is no such folder."""
    git_dir = pins.pinned_git_dir(top) or top / ".git"
    if git_dir.is_file():
        link = os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        git_dir = (top / link).resolve()
    if not (git_dir / "HEAD").exists():
        return None

    common_dir = git_dir
    pointer = git_dir / "commondir"
    if pointer.exists():
        common_dir = _target_of(pointer)
    return Checkout(top, git_dir.resolve(), common_dir.resolve())


def _target_of(pointer: Path) -> Path:
    """Return the path that one of git's pointer files holds, which may be relative to it."""
    return pointer.parent / os.fsdecode(pointer.read_bytes()).strip()


def uses_reftable(common_dir: Path) -> bool:
    return (common_dir / "reftable").is_dir()


def find_checkout(start: Path) -> Checkout | None:
    """Return the innermost checkout that holds this folder."""
    for folder in (start, *start.parents):
        if checkout := checkout_at(folder):
            return checkout
    return None


def require_checkout(top: Path) -> Checkout:
    """Return the checkout whose top folder this is, or raise."""
    checkout = checkout_at(top)
    if checkout is None:
        raise QueueError("no_worktree", f"{top} is no longer a git worktree.")
    return checkout


def linked_checkouts(common_dir: Path) -> list[Checkout]:
    """Return the repository's worktrees that still exist, other than the main checkout."""
    found = []
    for pointer in sorted(common_dir.glob("worktrees/*/gitdir")):
        checkout = checkout_at(_target_of(pointer).resolve().parent)
        # A copied repository still lists the worktrees of its original.
        if checkout and checkout.linked and checkout.common_dir == common_dir:
            found.append(checkout)
    return found
