"""Leads editable installs of the checkout to one of our worktrees, as any Python starts there.

A copy of this file is put beside a redirect.json. It must work on whichever Python the project
uses.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


class Redirect:
    """Maps paths in the user's checkouts to the same paths in the worktree."""

    def __init__(self, worktree: str, checkouts: list[str], spared: list[str]) -> None:
        self.worktree = worktree
        self.checkouts = sorted(checkouts, key=len, reverse=True)  # one may be inside another
        self.spared = [
            os.path.realpath(each) for each in (*spared, sys.prefix, sys.base_prefix, HERE)
        ]

    def moved(self, path: str) -> str:
        """Return the worktree's twin of a path in a checkout's source, or else the path."""
        real = os.path.realpath(path) if os.path.isabs(path) else ""
        checkout = next((each for each in self.checkouts if _is_in(real, each)), None)
        if checkout is None or "site-packages" in real.split(os.sep):
            return path

        # An environment may be inside the checkout. The reverse, as under /usr/src, spares nothing.
        if any(_is_in(real, each) and _is_in(each, checkout) for each in self.spared):
            return path
        return self.worktree + real[len(checkout) :]


class MovedFinder:
    """Stands in for the import hook of an editable install."""

    def __init__(self, finder: Any, redirect: Redirect) -> None:
        self._finder = finder
        self._redirect = redirect

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Find a module as the install's own finder does, but in the worktree."""
        from importlib.util import spec_from_file_location

        spec: ModuleSpec | None = self._finder.find_spec(name, path, target)
        if spec is None or not spec.origin or self._redirect.moved(spec.origin) == spec.origin:
            return spec
        origin = self._redirect.moved(spec.origin)
        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def redirect_imports() -> None:
    """Point `sys.path` and the finders of editable installs at the worktree."""
    import json

    with open(os.path.join(HERE, "redirect.json"), encoding="utf-8") as file:
        redirect = Redirect(**json.load(file))
    sys.path[:] = [redirect.moved(path) for path in sys.path]
    for index, finder in enumerate(sys.meta_path):
        if "editable" in getattr(finder, "__module__", ""):
            sys.meta_path[index] = MovedFinder(finder, redirect)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools finds namespace packages through these
            for package, path in getattr(module, "MAPPING", {}).items():
                module.MAPPING[package] = redirect.moved(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [redirect.moved(path) for path in paths]


def run_shadowed() -> None:
    """Run the `sitecustomize` that Python would have run without us."""
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    others = [path for path in sys.path if not os.path.exists(os.path.join(path, "redirect.json"))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ in ("sitecustomize", "redirect"):
    redirect_imports()
if __name__ == "sitecustomize":
    run_shadowed()
