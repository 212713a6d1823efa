"""Reads what a Python project declares that its tests need."""

import ast
import configparser
import re
from collections.abc import Iterable, Mapping
from typing import Any

from agent_queue.core.toolchains.folder import Folder, strings, table

Lists = dict[str, list[str]]

_TEST_NAMES = ("test", "tests", "testing")
# This matches plugins too, since they bring pytest along.
_PYTEST = re.compile(r"^\s*pytest(?![a-z0-9])", re.IGNORECASE | re.MULTILINE)
_REQUIREMENTS = re.compile(
    r"((tests?|requirements)/)?([\w.-]*[-_.])?requirements[\w.-]*\.txt|requirements/[\w.-]+\.txt"
)


def pyproject(folder: Folder, *keys: str) -> dict[str, Any]:
    """Return the table under these keys of `pyproject.toml`, which may be empty."""
    return table(folder.data("pyproject.toml"), *keys)


def names_pytest(requirements: Iterable[str]) -> bool:
    """Return whether one of the requirements is pytest or a plugin of it."""
    return any(map(_PYTEST.search, requirements))


def for_tests(lists: Mapping[str, list[str]], *, has_pytest: bool = False) -> list[str]:
    """Return which of these groups, extras or files the tests need.

    They are those named for tests and, if pytest is still lacking, one that brings it.
    """
    chosen = [name for name in lists if name in _TEST_NAMES]
    if has_pytest or any(names_pytest(lists[name]) for name in chosen):
        return chosen
    with_pytest = [name for name in lists if names_pytest(lists[name])]
    with_pytest.sort(key=lambda name: (name != "dev", "test" not in name, len(lists[name])))
    return chosen + with_pytest[:1]


def dependencies(folder: Folder) -> list[str]:
    """Return the requirements in the [project] table of `pyproject.toml`."""
    return strings(pyproject(folder, "project").get("dependencies"))


def groups(folder: Folder) -> Lists:
    """Return the requirements of each dependency group, with uv's older `dev-dependencies`."""
    declared = pyproject(folder, "dependency-groups")
    found = {name: _group(declared, name, set()) for name in declared}
    older = strings(pyproject(folder, "tool", "uv").get("dev-dependencies"))
    if older:
        found["dev"] = found.get("dev", []) + older
    return found


def _group(declared: dict[str, Any], name: str, seen: set[str]) -> list[str]:
    """Return a dependency group's requirements, with those of the groups that it includes."""
    items = declared.get(name)
    if name in seen or not isinstance(items, list):
        return []
    seen.add(name)
    found = strings(items)
    for item in items:
        if "include-group" in table(item):
            found += _group(declared, str(item["include-group"]), seen)
    return found


def other_tools_groups(folder: Folder) -> Lists:
    """Return the requirement lists of PDM, Hatch and tox, which pip can install as well."""
    found = {
        name: strings(items)
        for name, items in pyproject(folder, "tool", "pdm", "dev-dependencies").items()
    }
    for name, settings in pyproject(folder, "tool", "hatch", "envs").items():
        found[name] = strings(table(settings).get("dependencies"))
        found[name] += strings(table(settings).get("extra-dependencies"))
    lines = _ini_section(folder, "tox.ini", "testenv").get("deps", [])
    # A colon marks a line for some environments only, and a brace one that tox fills in.
    found["tox"] = [line for line in lines if not re.search("[:{]", line)]
    return found


def extras(folder: Folder) -> Lists:
    """Return the requirements of each extra, from `pyproject.toml`, `setup.cfg` and `setup.py`."""
    declared = pyproject(folder, "project", "optional-dependencies")
    found = _setup_py_extras(folder) | _ini_section(folder, "setup.cfg", "options.extras_require")
    return found | {name: strings(items) for name, items in declared.items()}


def requirement_files(folder: Folder) -> dict[str, str]:
    """Return the paths of the requirements files by their purpose.

    For example, requirements-dev.txt is under "dev", and requirements.txt under "".
    """
    found: dict[str, str] = {}
    for path in folder.files:
        if path.endswith(".txt") and _REQUIREMENTS.fullmatch(path):
            words = [
                word for word in re.split(r"[-_./]", path) if word not in ("requirements", "txt")
            ]
            found.setdefault("-".join(words), path)
    return found


def _ini_section(folder: Folder, name: str, section: str) -> Lists:
    """Return the lines of each value in an INI file's section, or nothing if it is malformed."""
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#",)
    )
    try:
        parser.read_string(folder.text(name))
        return {
            key: [line for line in value.splitlines() if line]
            for key, value in parser.items(section)
        }
    except configparser.Error:
        return {}


def _setup_py_extras(folder: Folder) -> Lists:
    """Return the extras that `setup.py` spells out, without running it."""
    try:
        nodes = list(ast.walk(ast.parse(folder.text("setup.py"))))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    variables = {
        ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)
    }

    def resolved(node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name):
            return variables.get(node.id, node)
        return node

    found = {}
    for node in nodes:
        if not isinstance(node, ast.keyword) or node.arg != "extras_require":
            continue
        value = resolved(node.value)
        if not isinstance(value, ast.Dict):
            continue
        for key, items in zip(value.keys, value.values, strict=True):
            if isinstance(key, ast.Constant):
                parts = ast.walk(resolved(items))
                constants = [part.value for part in parts if isinstance(part, ast.Constant)]
                found[str(key.value)] = strings(constants)
    return found
