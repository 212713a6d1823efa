"""Finds a Python of this machine that can install a project."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

USUAL = "python3"
_BY_VERSION = [f"python3.{minor}" for minor in range(20, 7, -1)]
# An older pip, such as that of Apple's Python, needs a setup.py for an editable install.
_OLDEST_PIP = Version("21.3")
_PROBE = "import ensurepip, sys; print('%d.%d.%d' % sys.version_info[:3], ensurepip.version())"


class _Versions(NamedTuple):
    python: Version
    pip: Version  # the one that a new virtual environment gets


def suiting(folder: Path, requirement: str) -> str:
    """Return the program that should make the `.venv` of a project with this `requires-python`.

    It is `python3` if that will do, then the newest on PATH that will, and then our own.
    """
    try:
        wanted = SpecifierSet(requirement)
    except InvalidSpecifier:
        return USUAL  # pip says what is wrong with it

    with_old_pip = []
    for program in (USUAL, *_BY_VERSION, os.path.realpath(sys.executable)):
        versions = _versions_of(program, folder, os.environ.get("PATH", ""))
        if versions is None or versions.python not in wanted:
            continue
        if versions.pip >= _OLDEST_PIP:
            return program
        with_old_pip.append(program)
    return next(iter(with_old_pip), USUAL)


@cache
def _versions_of(program: str, folder: Path, _path: str) -> _Versions | None:
    """Ask a Python for its versions, in the folder whose files a version manager would read."""
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        # With -I it imports nothing from the folder.
        answer = subprocess.run(
            [program, "-I", "-c", _PROBE],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=30,
        )
        python, pip = answer.stdout.split()
        return _Versions(Version(python), Version(pip))
    return None
