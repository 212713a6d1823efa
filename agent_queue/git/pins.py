"""Where a worktree's git folder truly is, noted beside the worktree and out of a confined command's reach.

Our own git goes by this note and never by the worktree's `.git`, which belongs to whatever command is running there.
"""

import os
from contextlib import suppress
from pathlib import Path

from agent_queue.system import files


def _note(top: Path) -> Path:
    return top.parent / f".{top.name}.git-dir"


def pinned_git_dir(top: Path) -> Path | None:
    with suppress(OSError):
        git_dir = Path(os.readlink(_note(top)))
        return git_dir if git_dir.is_dir() else None  # the repository may have moved
    return None


def pin(top: Path, git_dir: Path) -> None:
    if pinned_git_dir(top) != git_dir:
        _note(top).unlink(missing_ok=True)
        _note(top).symlink_to(git_dir)


def unpin(top: Path) -> None:
    restore_link(top)
    _note(top).unlink(missing_ok=True)


def restore_link(top: Path) -> None:
    """For the git of a person who looks into the worktree."""
    git_dir = pinned_git_dir(top)
    if git_dir and top.is_dir():
        write_link(top, git_dir)


def write_link(top: Path, git_dir: Path) -> None:
    link, content = top / ".git", b"gitdir: " + os.fsencode(git_dir) + b"\n"
    if link.is_symlink() or not link.is_file() or link.read_bytes() != content:
        remove_link(top)
        with open(link, "xb") as file:
            file.write(content)


def remove_link(top: Path) -> None:
    link = top / ".git"
    if link.is_dir() and not link.is_symlink():
        files.remove_folder(link)
    link.unlink(missing_ok=True)
