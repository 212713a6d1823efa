"""Keeps the file to which the outermost test runner of this process writes its results."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from json import dumps  # A test may mock `json.dumps` or `os.write`.
from os import write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
FOLDER = os.path.dirname(HERE)


def silent(function: Callable[..., None]) -> Callable[..., None]:
    """Return the function with its errors dropped, since nothing of ours may fail a test."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> None:
        with contextlib.suppress(Exception):
            function(*args, **kwargs)

    return call


@silent
def withdraw() -> None:
    """Take our entries out of the environment, so that no runner which a test starts reports."""
    with open(os.path.join(FOLDER, "additions.json"), encoding="utf-8") as file:
        additions = json.load(file)
    for name, (entry, separator) in additions.items():
        value = os.environ.get(name, "")
        if value == entry:
            del os.environ[name]
        elif entry in value:
            os.environ[name] = value.replace(entry + separator, "").replace(separator + entry, "")


def selection() -> list[str] | None:
    """Return the files and folders whose tests are to run, or None in an ordinary check."""
    path = os.path.join(FOLDER, "only.json")
    if not os.path.exists(path):
        return None
    with open(path, encoding="utf-8") as file:
        return list(json.load(file))


def is_search() -> bool:
    """Return whether the tests were chosen because they have failed before."""
    return os.path.exists(os.path.join(FOLDER, "names.json"))


def chosen_names() -> dict[str, list[str]]:
    """Return the names of the chosen tests, for each file that is not to run whole."""
    if not is_search():
        return {}
    with open(os.path.join(FOLDER, "names.json"), encoding="utf-8") as file:
        return dict(json.load(file))


def is_among(path: str, chosen: list[str]) -> bool:
    """Return whether the path is one of the chosen ones, or lies in one."""
    real = os.path.realpath(path) + os.sep
    return any(real.startswith(each + os.sep) for each in chosen)


class Journal:
    running = False  # A runner that starts while this is true was started by a test.

    def __init__(self) -> None:
        Journal.running = True
        self._descriptor: int | None = None
        self._interpreter = sys.prefix
        withdraw()

    @silent
    def open(self) -> None:
        """Create the file, which says that a runner has looked for tests."""
        if self._descriptor is None:
            path = os.path.join(FOLDER, "results", os.urandom(8).hex() + ".jsonl")
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    @silent
    def add(self, path: str, name: str, status: str, message: str = "") -> None:
        """Write a result at once, so that it outlives a crash.

        A later one for the same test replaces it.
        """
        if self._descriptor is None:
            return
        entry = {
            "interpreter": self._interpreter,
            "path": path,
            "name": name,
            "status": status,
            "message": message,
        }
        write(self._descriptor, dumps(entry, ensure_ascii=False).encode("utf-8", "replace") + b"\n")

    @silent
    def close(self) -> None:
        Journal.running = False
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)
