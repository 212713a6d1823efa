"""Defines what detection reads, a tree, and what it gives, a recipe."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Tree(NamedTuple):
    """One commit, on one machine. Paths are from the repository's root."""

    blobs: Mapping[str, str]  # every tracked path, with the id of its content
    read: Callable[[str], str]  # the text of a tracked path; it may cost a git call
    is_installed: Callable[[str], bool]  # whether a program is on PATH
    python_for: Callable[[str], str] = lambda _: "python3"  # which one suits a `requires-python`


class Recipe(NamedTuple):
    """The shell commands that install and test a project, each run in the project's folder."""

    check: str | None = None
    # This installs the dependencies. It is skipped while `install_inputs` are unchanged.
    setup: str | None = None
    rebuild: str | None = None  # repeats only what `setup` builds from the project's own source
    always_rebuild: bool = False  # else only if `setup` left files outside the dependency folders
    # These caches are safe to keep between checks. They are gitignore lines from the root.
    keep: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()  # what the commands need on PATH
