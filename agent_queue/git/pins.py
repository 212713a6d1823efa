"""Where a worktree's git folder truly is, noted beside it and out of a sandbox's reach.

Our own git goes by this note, which is called a pin. It never goes by the worktree's `.git`, which
belongs to whatever command is running there.
"""

import os
from contextlib import suppress
from pathlib import Path

from agent_queue.system import files


def _note(top: Path) -> Path:
    """Return the path of the symbolic link, beside the worktree, that leads to its git folder."""
    return top.parent / f".{top.name}.git-dir"


def pinned_git_dir(top: Path) -> Path | None:
    """Return the git folder that is noted for this worktree, if it still exists."""
    with suppress(OSError):
        git_dir = Path(os.readlink(_note(top)))
        if git_dir.is_dir():  # The repository may have moved.
            return git_dir
    return None


def pin(top: Path, git_dir: Path) -> None:
    """Note the worktree's true git folder, where no command in the worktree can change it."""
    if pinned_git_dir(top) != git_dir:
        _note(top).unlink(missing_ok=True)
        _note(top).symlink_to(git_dir)


def unpin(top: Path) -> None:
    """Point the worktree's `.git` at its true git folder again, and drop the note of it."""
    restore_link(top)
    _note(top).unlink(missing_ok=True)


def restore_link(top: Path) -> None:
    """Point the worktree's `.git` at its true git folder, for a person who runs git there."""
    git_dir = pinned_git_dir(top)
    if git_dir and top.is_dir():
        write_link(top, git_dir)


def write_link(top: Path, git_dir: Path) -> None:
    """Make `.git` a plain file that names this git folder, whatever it is now."""
    link = top / ".git"
    content = b"gitdir: " + os.fsencode(git_dir) + b"\n"
    if link.is_symlink() or not link.is_file() or link.read_bytes() != content:
        remove_link(top)
        with open(link, "xb") as file:
            file.write(content)


def remove_link(top: Path) -> None:
    """Remove `.git`, whether it is a file, a symbolic link or a folder."""
    link = top / ".git"
    if link.is_dir() and not link.is_symlink():
        files.remove_folder(link)
    link.unlink(missing_ok=True)
