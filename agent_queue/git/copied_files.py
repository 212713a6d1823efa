"""The files that a worktree gets from the main checkout, because no commit has them."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from agent_queue.git import local_tools, objects
from agent_queue.git.command import Git, nul_separated
from agent_queue.git.worktree import Worktree

INCLUDE_FILE = ".worktreeinclude"
# What agent CLIs read from the folder that they start in, and from those above it.
INSTRUCTIONS = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".claude/rules",
    ".claude/settings.local.json",
)


def ignored_names(main: Path) -> list[str]:
    """Return the ignored files that belong to the hooks, or that `.worktreeinclude` names."""
    names = local_tools.ignored_hook_files(main)
    if (main / INCLUDE_FILE).exists():
        git = Git(main)
        included = git.paths("ls-files", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
        names += _ignored(git, included)
    return names


def copy_ignored(tree: Worktree, main: Path, is_unwanted: Callable[[str], bool]) -> list[str]:
    """Copy the ignored files that a worktree needs from the checkout. Return their names."""
    return _copy(tree, main, [name for name in ignored_names(main) if not is_unwanted(name)])


def make_empty_folders(tree: Worktree, main: Path) -> None:
    """Make the folders that `.worktreeinclude` names.

    Git lists no file for an empty one, and the tests may need it all the same.
    """
    if not (main / INCLUDE_FILE).exists():
        return
    listed = Git(main).paths(
        "ls-files", "--others", "--ignored", "--directory", f"--exclude-from={INCLUDE_FILE}"
    )
    for name in listed:
        if name.endswith("/") and (tree.path / name).resolve().is_relative_to(tree.path.resolve()):
            with suppress(FileExistsError):
                (tree.path / name).mkdir(parents=True)


def copy_instructions(tree: Worktree, main: Path, folder: str) -> list[str]:
    """Copy the untracked instructions for agents, in `folder` and above it. Return their names."""
    wanted = []
    for place in (Path(folder), *Path(folder).parents):
        for name in INSTRUCTIONS:
            if (main / place / name).exists():
                wanted.append(f":(literal){place / name}")
    if not wanted:
        return []
    return _copy(tree, main, Git(main).paths("ls-files", "--others", "--", *wanted))


def _ignored(git: Git, names: Iterable[str]) -> list[str]:
    """Return those of the names that git ignores."""
    found = git.attempt("check-ignore", "-z", "--stdin", stdin=nul_separated(names)).out
    return [name for name in found.split("\0") if name]


def _copy(tree: Worktree, main: Path, names: list[str]) -> list[str]:
    """Copy those of the checkout's files that the worktree does not track. Return their names."""
    if not names:
        return []
    tracked = objects.entries(tree.git, "HEAD")
    copied = [name for name in names if name not in tracked and not name.endswith("/")]
    for name in copied:
        copy = tree.path / name
        # An agent may have left a link on the way.
        if copy.parent.resolve().is_relative_to(tree.path.resolve()):
            _refresh(copy, main / name)
    return copied


def _refresh(copy: Path, original: Path) -> None:
    """Replace whatever is at `copy` with the original, unless they have the same mtime."""
    if copy.is_dir() and not copy.is_symlink():
        shutil.rmtree(copy)
    if os.path.lexists(copy):
        if copy.lstat().st_mtime_ns == original.lstat().st_mtime_ns:
            return
        copy.unlink()
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(original, copy, follow_symlinks=False)


def lacking(tree: Worktree, main: Path, folder: str) -> list[str]:
    """Return what the checkout has in `folder` and at its top, and the worktree has not.

    That is the usual reason why the target fails its check only in our worktrees.
    """
    names = []
    for place in dict.fromkeys([Path(folder), Path()]):
        names += [str(path.relative_to(main)) for path in sorted((main / place).glob("*"))]
    return [name for name in names if not os.path.lexists(tree.path / name)]
