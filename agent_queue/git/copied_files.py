"""The files that a worktree gets from the main checkout, because no commit has them."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from agent_queue.git import local_tools, objects
from agent_queue.git.command import Git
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
    """Those that `.worktreeinclude` names, and the ignored part of the hooks."""
    names = local_tools.ignored_hook_files(main)
    if (main / INCLUDE_FILE).exists():
        source = Git(main)
        names += _ignored(
            source,
            source.paths("ls-files", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}"),
        )
    return names


def copy_ignored(tree: Worktree, main: Path, is_unwanted: Callable[[str], bool]) -> list[str]:
    return _copy(tree, main, [name for name in ignored_names(main) if not is_unwanted(name)])


def make_empty_folders(tree: Worktree, main: Path) -> None:
    """Git lists no file for an empty folder that `.worktreeinclude` names, and the tests may need it all the same."""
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
    """The untracked ones."""
    places = (Path(folder), *Path(folder).parents)
    wanted = [
        f":(literal){place / name}"
        for place in places
        for name in INSTRUCTIONS
        if (main / place / name).exists()
    ]
    if not wanted:
        return []
    return _copy(tree, main, Git(main).paths("ls-files", "--others", "--", *wanted))


def _ignored(git: Git, names: Iterable[str]) -> list[str]:
    found = git.attempt("check-ignore", "-z", "--stdin", stdin=os.fsencode("\0".join(names))).out
    return [name for name in found.split("\0") if name]


def _copy(tree: Worktree, main: Path, names: list[str]) -> list[str]:
    tracked = objects.entries(tree.git, "HEAD") if names else {}
    copied = [name for name in names if name not in tracked and not name.endswith("/")]
    for name in copied:
        original, copy = main / name, tree.path / name
        if not copy.parent.resolve().is_relative_to(
            tree.path.resolve()
        ):  # an agent may have left a link on the way
            continue
        if copy.is_dir() and not copy.is_symlink():
            shutil.rmtree(copy)
        if os.path.lexists(copy):
            if copy.lstat().st_mtime_ns == original.lstat().st_mtime_ns:
                continue
            copy.unlink()
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(original, copy, follow_symlinks=False)
    return copied


def lacking(tree: Worktree, main: Path, folder: str) -> list[str]:
    """What the checkout has at the top of the project and a worktree has not: the usual reason for a red target."""
    places = dict.fromkeys([Path(folder), Path()])
    names = [
        str(path.relative_to(main)) for place in places for path in sorted((main / place).glob("*"))
    ]
    return [name for name in names if not os.path.lexists(tree.path / name)]
