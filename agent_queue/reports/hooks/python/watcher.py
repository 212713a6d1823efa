"""Waits for a test runner to be imported.

Each start of Python pays for this file, so the rest is loaded only when it is needed.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing typing would slow every start.
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = "_agent_queue_reports"
HOOKS = {"_pytest.config": "for_pytest", "unittest": "for_unittest", "tox": "for_tox"}


class ImportWatcher:
    """Hands a runner's module to its hook as soon as that module has been executed."""

    def __init__(self) -> None:
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Find a runner's module as Python would, and have our hook attached once it has run."""
        if name not in HOOKS or name in self.searching or name in sys.modules:
            return None
        from importlib.machinery import SourceFileLoader
        from importlib.util import find_spec

        self.searching.add(name)
        try:
            spec = find_spec(name)
        finally:
            self.searching.discard(name)
        # Other kinds of loader are shared between modules.
        if spec and isinstance(spec.loader, SourceFileLoader):
            attach_after_execution(spec.loader, name)
        return spec


def attach_after_execution(loader: Any, name: str) -> None:
    def exec_module(module: Any) -> None:
        del loader.exec_module
        loader.exec_module(module)
        attach(name, module)

    loader.exec_module = exec_module


def load(name: str) -> Any:
    """Import one of our files under a name that coverage.py leaves alone."""
    module = type(sys)(f"{PACKAGE}.{name}")
    if module.__name__ not in sys.modules:
        module.__package__ = PACKAGE
        module.__file__ = os.path.join(HERE, f"{name}.py")
        with open(module.__file__, "rb") as file:
            exec(compile(file.read(), "<agent-queue>", "exec"), vars(module))
    return sys.modules.setdefault(module.__name__, module)


def attach(name: str, module: Any) -> None:
    """Load the hook for the runner of this name, and hand it the runner's module."""
    try:
        sys.modules.setdefault(PACKAGE, type(sys)(PACKAGE))
        load("journal")
        load(HOOKS[name]).attach(module)
    except Exception:
        return  # The tests then run as they would without us.


def run_shadowed() -> None:
    """Import the `sitecustomize` that Python would have run without us, in our place."""
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
        sys.modules["sitecustomize"] = ours


if __name__ == "sitecustomize":
    sys.path[:] = [path for path in sys.path if path != HERE]
    sys.meta_path.insert(0, ImportWatcher())
    for early in HOOKS.keys() & sys.modules.keys():  # A .pth file may have imported it.
        attach(early, sys.modules[early])
    run_shadowed()
