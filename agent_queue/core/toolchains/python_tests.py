"""Finds a Python project's tests, and the runner for them."""

import math
import posixpath
import re
import shlex

from agent_queue.core.toolchains.folder import Folder, is_aside

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
_PYTEST_STYLE = re.compile(r"\bpytest\b|^(async )?def test|^class Test\w*:", re.MULTILINE)
_SAMPLED_TESTS = 8


def own_tests(folder: Folder) -> list[str]:
    """Return the folder's test files that belong to no project further down."""
    if _is_loose(folder):
        return [path for path in _all_tests(folder) if _is_loose_test(folder, path)]
    return [path for path in _all_tests(folder) if not _foreign_part(folder, path)]


def has_pytest_settings(folder: Folder) -> bool:
    return bool(re.search(r"^\[(tool[.:])?pytest\b", _settings(folder), re.MULTILINE))


def runner(folder: Folder, *, has_pytest: bool) -> str:
    """Return the arguments to `python` that run the folder's own tests."""
    if has_pytest or has_pytest_settings(folder) or folder.has("conftest.py"):
        return _pytest(folder)
    if folder.has("manage.py"):
        return "manage.py test"
    start = _unittest_start(folder)
    if not start:
        return _pytest(folder)

    arguments = f"-m unittest discover -s {shlex.quote(start)}"
    if start != "." and folder.has(f"{start}/__init__.py"):
        arguments += " -t ."
    return arguments


def _pytest(folder: Folder) -> str:
    """Return the arguments to `python` that run pytest, without other projects' tests."""
    words = ["-m", "pytest", "-q"]
    if re.search(r"^\s*(testpaths|python_files)\b", _settings(folder), re.MULTILINE):
        return shlex.join(words)

    if tests := own_tests(folder):
        foreign = {_foreign_part(folder, path) or "" for path in _all_tests(folder)}
        words += [
            f"--ignore={part}" for part in sorted(foreign) if part and not part.startswith(".")
        ]
        if all(posixpath.basename(path) == "tests.py" for path in tests):
            words += tests  # pytest does not look for this name
    return shlex.join(words)


def _settings(folder: Folder) -> str:
    """Return the text of all the files that may hold pytest's settings."""
    return "\n".join(folder.text(name) for name in _SETTINGS)


def _all_tests(folder: Folder) -> list[str]:
    return [path for path in folder.files if path.endswith(".py") and _TEST_FILE.search(path)]


def _is_loose(folder: Folder) -> bool:
    """Return whether this is a subfolder that no manifest marks as a project."""
    return bool(folder.path) and not folder.has(*_MANIFESTS, *_SETTINGS)


def _is_loose_test(folder: Folder, path: str) -> bool:
    """Return whether a test belongs to a folder with no manifest, and to no project above it."""
    if not path.startswith(("tests/", "test/")) or folder.has("__init__.py"):
        return False
    return not any(parent.has(*_MANIFESTS) for parent in folder.parents())


def _foreign_part(folder: Folder, path: str) -> str | None:
    """Return the subfolder that makes this an example's test or another project's, if any."""
    parts = path.split("/")[:-1]
    for depth in range(1, len(parts) + 1):
        route = "/".join(parts[:depth])
        below = folder.at(route)
        if depth == 1 and is_aside(route) and not below.has("__init__.py"):
            return route
        if below.has("pyproject.toml", "setup.py") and not below.has("__init__.py"):
            return route
    if not parts or folder.has(*_MANIFESTS, *_SETTINGS, "manage.py"):
        return None

    # Nothing says that the folder is a Python project, so only the usual places count.
    top = parts[0]
    if top.startswith("test") or top == "src" or folder.has(f"{top}/__init__.py"):
        return None
    return top


def _unittest_start(folder: Folder) -> str | None:
    """Return the folder from which unittest finds every test, if there is one."""
    tests = own_tests(folder)
    if not tests or not all(posixpath.basename(path).startswith("test") for path in tests):
        return None

    start = posixpath.commonpath([posixpath.dirname(path) for path in tests])
    for place in {folder.at(posixpath.dirname(path)) for path in tests}:
        between = [
            step
            for step in (place, *place.parents())
            if len(step.path) > len(folder.at(start).path)
        ]
        if place.has("conftest.py") or not all(step.has("__init__.py") for step in between):
            return None

    # unittest passes over pytest's kind of test in silence, so one sign of it is enough.
    stride = math.ceil(len(tests) / _SAMPLED_TESTS)
    texts = [folder.text(path) for path in tests[::stride]]
    if any(map(_PYTEST_STYLE.search, texts)) or not any("unittest" in text for text in texts):
        return None
    return start or "."
