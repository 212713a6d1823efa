"""The rows of a job's matrix, and those that fit the machine."""

import re
from itertools import islice, product
from typing import Any

from agent_queue.core.toolchains.folder import table
from agent_queue.core.workflows.expressions import Contexts, Partial, value_of
from agent_queue.core.workflows.machine import Machine

Row = dict[str, Any]
MAX_ROWS = 256  # GitHub's own limit
MAX_CHOSEN = 12

_PYTHON_KEY = re.compile(r"(?i)py(thon)?([-_]?v(er(sion)?)?s?)?")
_NAMES_A_CHECK = re.compile(
    r"(?i)(tox|nox)[-_]?\w*|(task|check|session|command|cmd|script|run|suite|step|job|tool|linter|target|recipe"
    r"|dir|directory|working-directory|folder|path|package|project|module|workspace|app|service|crate|component)s?"
    r"|(test[-_])?(group|suite)|test[-_](type|name|path)"
)
_PLATFORM = re.compile(
    r"(?i)(py|pypy)?[\d.]+\w?(-.*)?|py|.*-(linux|apple|pc|unknown|darwin)\b.*|wasm.*"
)
_UNUSUAL = re.compile(
    r"(?i)nightly|beta|pypy|graal|-dev\b|\brc\b|canary|\btip\b|msrv|lowest|minim|oldstable|\dt\b"
)
_OTHER_PROCESSOR = re.compile(r"(?i)arm|aarch|i686|386|s390|ppc|powerpc|riscv|musl|wasm")


def system_of(runner: object) -> str:
    """Return the operating system that a `runs-on` value stands for."""
    labels = str(runner).lower()
    if "windows" in labels:
        return "windows"
    if "macos" in labels:
        return "macos"
    return "linux"


def rows_of(matrix: object, contexts: Contexts) -> list[Row]:
    matrix = value_of(matrix, contexts)
    if not matrix:
        return [{}]
    declared = {key: value_of(values, contexts) for key, values in table(matrix).items()}
    included, excluded = (_mappings(declared.pop(key, None)) for key in ("include", "exclude"))
    axes = {key: values for key, values in declared.items() if isinstance(values, list)}
    rows: list[Row] = []
    if axes:
        rows = [
            dict(zip(axes, values, strict=True))
            for values in islice(product(*axes.values()), MAX_ROWS)
        ]
    rows = [
        row
        for row in rows
        if not any(all(row.get(key) == rule[key] for key in rule) for rule in excluded)
    ]
    added = []
    for extra in included:
        fitting = [
            row for row in rows if all(row[key] == extra[key] for key in extra.keys() & axes.keys())
        ]
        for row in fitting:
            row.update(extra)
        if not fitting:
            added.append(extra)
    rows = [
        {key: value_of(value, contexts) for key, value in row.items()}
        for row in (rows + added)[:MAX_ROWS]
    ]
    if len(axes) < len(declared) or not rows:
        return [Partial(row) for row in rows or [{}]]  # another job computes some of it
    return rows


def _mappings(value: object) -> list[Row]:
    if not isinstance(value, list):
        return []
    return [item for item in value[:MAX_ROWS] if isinstance(item, dict)]


def distance(row: Row, machine: Machine) -> tuple[int, int, bool, list[int]]:
    """Return a key that sorts the row most like the machine first, and then the newest version."""
    values = " ".join(map(str, row.values()))
    has_other_python = any(_PYTHON_KEY.fullmatch(key) and row[key] != machine.python for key in row)
    version = re.search(r"(?<!\S)(\d+)(?:\.(\d+))?", values)
    newest = [-int(part[:6]) for part in version.groups("0")] if version else []
    return (
        len(_OTHER_PROCESSOR.findall(values)),
        len(_UNUSUAL.findall(values)),
        has_other_python,
        newest,
    )


def chosen(rows: list[Row], machine: Machine) -> list[Row]:
    """Of rows that are sorted best first, return the best for each check that they name."""
    best: dict[str, Row] = {}
    for row in rows:
        named = [value for key, value in row.items() if _NAMES_A_CHECK.fullmatch(key)]
        check = str([value for value in named if value and not _PLATFORM.fullmatch(str(value))])
        best.setdefault(check, row)
    return [_with_python(row, machine.python) for row in list(best.values())[:MAX_CHOSEN]]


def _with_python(row: Row, python: str) -> Row:
    """Return the row with the machine's Python, so that `tox -e py${{ matrix.python }}` finds an interpreter."""
    changed = type(row)(row)
    for key in row:
        if _PYTHON_KEY.fullmatch(key) and isinstance(row[key], str):
            changed[key] = python
    return changed
