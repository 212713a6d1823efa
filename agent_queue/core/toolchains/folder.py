"""Reads one folder of a commit, in such a way that no malformed file raises."""

import json
import posixpath
import tomllib
from bisect import bisect_left
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

from agent_queue.core.toolchains.recipe import Tree

# What these hold may look like a project, but the repository's own tests do not cover it.
_ASIDE_NAMES = (
    "example examples sample samples demo demos fixture fixtures testdata vendor vendored "
    "third_party third-party external node_modules site-packages venv doc docs template templates "
    "bench benchmark benchmarks fuzz"
)
_ASIDE = frozenset(_ASIDE_NAMES.split())


class _Index:
    """What the folders of one commit share, so that paths are sorted and files read only once."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.paths = sorted(tree.blobs)
        self.read = cache(tree.read)
        self.folders: dict[str, Folder] = {}


class Folder:
    """One folder of a commit. Names are relative to it, and `path` to the repository's root."""

    def __init__(self, index: _Index, path: str) -> None:
        self._index = index
        self._holding: dict[str, list[Folder]] = {}
        self._parsed: dict[str, dict[str, Any]] = {}
        self.path = path

    @classmethod
    def root_of(cls, tree: Tree) -> "Folder":
        return cls(_Index(tree), "").at("")

    def at(self, name: str) -> "Folder":
        """Return the folder at this relative path. One path always gives the same object."""
        path = self.locate(name)
        if path not in self._index.folders:
            self._index.folders[path] = Folder(self._index, path)
        return self._index.folders[path]

    def locate(self, name: str) -> str:
        """Return the path from the repository's root of a name in this folder."""
        path = posixpath.normpath(posixpath.join(self.path, name))
        return "" if path == "." else path

    def route_to(self, other: "Folder") -> str:
        """Return the relative path that leads from this folder to the other."""
        return posixpath.relpath(f"/{other.path}", f"/{self.path}")

    def parents(self) -> list["Folder"]:
        """Return the folders above this one, the nearest first."""
        depth = len(self.path.split("/")) if self.path else 0
        return [self.at("../" * steps) for steps in range(1, depth + 1)]

    def nearest_with(self, *names: str) -> "Folder | None":
        """Return the nearest folder, at or above this one, that has one of these files."""
        for place in (self, *self.parents()):
            if place.has(*names):
                return place
        return None

    @cached_property
    def files(self) -> list[str]:
        """Return every tracked file below the folder."""
        paths = self._index.paths
        if not self.path:
            return paths
        start = bisect_left(paths, f"{self.path}/")
        end = bisect_left(paths, f"{self.path}0")  # "0" is the character after "/"
        return [path[len(self.path) + 1 :] for path in paths[start:end]]

    def holding(self, name: str) -> list["Folder"]:
        """Return the folders below this one that have a file of that name."""
        if name not in self._holding:
            found = [path for path in self.files if path.endswith(f"/{name}")]
            self._holding[name] = [self.at(posixpath.dirname(path)) for path in found]
        return self._holding[name]

    def has(self, *names: str) -> bool:
        """Return whether any of these names is a tracked file."""
        return any(self.locate(name) in self._index.tree.blobs for name in names)

    def is_installed(self, program: str) -> bool:
        return self._index.tree.is_installed(program)

    def python_for(self, requirement: str) -> str:
        """Return the program of this machine that suits a project's `requires-python`."""
        return self._index.tree.python_for(requirement)

    def text(self, name: str) -> str:
        """Return a file's text with Unix line ends, or "" if it is not tracked."""
        if not self.has(name):
            return ""
        return self._index.read(self.locate(name)).removeprefix("\ufeff").replace("\r\n", "\n")

    def data(self, name: str) -> dict[str, Any]:
        """Return a parsed JSON or TOML file, which is empty if it is missing or malformed."""
        if name not in self._parsed:
            text = self.text(name)
            try:
                parsed = json.loads(text) if name.endswith(".json") else tomllib.loads(text)
                self._parsed[name] = table(parsed)
            except (ValueError, RecursionError):
                self._parsed[name] = {}
        return self._parsed[name]


def table(value: object, *keys: str) -> dict[str, Any]:
    """Return the mapping under these nested keys, or an empty one if anything else is there."""
    for key in keys:
        if not isinstance(value, dict):
            return {}
        value = value.get(key)
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    """Return the strings in a list, or none if the value is no list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]


def is_aside(path: str) -> bool:
    """Return whether the path is hidden, or among examples, docs, vendored code and the like."""
    return any(
        part.lower().strip("_") in _ASIDE or part.startswith(".") for part in path.split("/")
    )


def matches(path: str, globs: Iterable[str]) -> bool:
    """Return whether a workspace's globs name this folder. Those that start with `!` exclude."""
    included = False
    for glob in globs:
        if _fits(path.split("/"), posixpath.normpath(glob.removeprefix("!")).split("/")):
            if glob.startswith("!"):
                return False
            included = True
    return included


def _fits(parts: list[str], globs: list[str]) -> bool:
    """Return whether a path's parts match a glob's parts, where `**` stands for any number."""
    if not globs:
        return not parts
    if globs[0] == "**":
        return any(_fits(parts[skipped:], globs[1:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], globs[0]) and _fits(parts[1:], globs[1:])
