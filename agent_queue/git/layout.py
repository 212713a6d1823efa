"""Where a repository is, read from its own files: importing GitPython would double the time of a claim."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.system import files


class Checkout(NamedTuple):
    top: Path
    git_dir: Path
    common_dir: Path

    @property
    def linked(self) -> bool:
        return self.git_dir != self.common_dir


class Marker(Struct, omit_defaults=True):
    """What one of our worktrees is for. It lives in that worktree's git folder."""

    project: str
    task: int | None = None
    token: str | None = None
    branch: str | None = None  # where its work belongs, until that is saved
    works_on: str | None = None  # the branch checked out, where that is another
    branch_was: str | None = (
        None  # with `works_on`: where `branch` stood, so that newer work on it is never overwritten
    )
    base: str | None = None  # the commit that its work stands on
    saved_tree: str | None = None
    copied: list[str] = []  # from the main checkout; they are never committed
    set_up: dict[str, tuple[int, int]] = {}  # what set-up left, with time and checksum; no work until it is edited
    ready: bool = False


def working_directory() -> Path:
    """It may be gone: `done` removes the worktree that its caller stands in."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path(os.environ.get("PWD", "/"))


def checkout_at(top: Path) -> Checkout | None:
    git_dir = top / ".git"
    if git_dir.is_file():
        git_dir = (top / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()).resolve()
    if not (git_dir / "HEAD").exists():
        return None
    pointer = git_dir / "commondir"
    common_dir = git_dir / os.fsdecode(pointer.read_bytes()).strip() if pointer.exists() else git_dir
    return Checkout(top, git_dir.resolve(), common_dir.resolve())


def uses_reftable(common_dir: Path) -> bool:
    return (common_dir / "reftable").is_dir()


def branch_of(checkout: Checkout) -> str | None:
    if uses_reftable(checkout.common_dir):  # its HEAD file is a placeholder
        from agent_queue.git.command import Git

        return Git(checkout.top).current_branch()
    head = os.fsdecode((checkout.git_dir / "HEAD").read_bytes()).strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else None


def find_checkout(start: Path) -> Checkout | None:
    return next(filter(None, map(checkout_at, (start, *start.parents))), None)


def main_checkout(checkout: Checkout) -> Checkout:
    if not checkout.linked:
        return checkout
    common = checkout.common_dir
    for top in (common.parent, *checkout.top.parents):
        if (main := checkout_at(top)) and main.git_dir == common:
            return main
    # A submodule names its checkout in its configuration. A bare repository has none, and stands in for it.
    from agent_queue.git.command import Git

    named = Git(checkout.top).attempt("config", "--file", str(common / "config"), "core.worktree").out
    return Checkout((common / named).resolve(), common, common)


def read_marker(top: Path) -> Marker | None:
    checkout = checkout_at(top)
    return files.read_record(checkout.git_dir / "agent-queue.json", Marker) if checkout else None


def write_marker(top: Path, marker: Marker) -> None:
    files.write_record(require_checkout(top).git_dir / "agent-queue.json", marker)


def require_checkout(top: Path) -> Checkout:
    checkout = checkout_at(top)
    if checkout is None:
        raise QueueError("no_worktree", f"{top} is no longer a git worktree.")
    return checkout


def linked_checkouts(common_dir: Path) -> list[Checkout]:
    pointers = sorted(common_dir.glob("worktrees/*/gitdir"))
    tops = [(pointer.parent / os.fsdecode(pointer.read_bytes()).strip()).resolve().parent for pointer in pointers]
    found = filter(None, map(checkout_at, tops))
    # A copied repository still lists the worktrees of its original.
    return [checkout for checkout in found if checkout.linked and checkout.common_dir == common_dir]


def task_worktree_name(task_id: int, token: str) -> str:
    """Each claim has a worktree of its own, so that a former owner never finds the new owner's token."""
    return f"task-{task_id}-{token[:6]}"


def task_named_by(worktree_name: str) -> tuple[int, str] | None:
    found = re.fullmatch(r"task-(\d+)-(\w+)", worktree_name)
    return (int(found[1]), found[2]) if found else None
