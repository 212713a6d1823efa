"""A confined command can rewrite its worktree's `.git` file, and so name hooks and filters for our own git to run.

So we keep, beside such a worktree and out of its reach, a note of where its git folder truly is.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path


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
        shutil.rmtree(link)
    link.unlink(missing_ok=True)
