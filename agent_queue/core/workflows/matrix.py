"""Expands a job's matrix into rows, and chooses those that fit the machine."""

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
    r"(?i)(tox|nox)[-_]?\w*"
    r"|(task|check|session|command|cmd|script|run|suite|step|job|tool|linter|target|recipe|dir"
    r"|directory|working-directory|folder|path|package|project|module|workspace|app|service|crate"
    r"|component)s?|(test[-_])?(group|suite)|test[-_](type|name|path)"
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
    """Return the rows that a job's `matrix:` expands into. There is always at least one."""
    matrix = value_of(matrix, contexts)
    if not matrix:
        return [{}]

    declared = {key: value_of(values, contexts) for key, values in table(matrix).items()}
    included = _mappings(declared.pop("include", None))
    excluded = _mappings(declared.pop("exclude", None))
    axes = {key: values for key, values in declared.items() if isinstance(values, list)}
    rows = _combinations(axes, excluded)

    # An `include` extends the rows that it fits, or else is a row of its own.
    added = []
    for extra in included:
        shared = extra.keys() & axes.keys()
        fitting = [row for row in rows if all(row[key] == extra[key] for key in shared)]
        for row in fitting:
            row.update(extra)
        if not fitting:
            added.append(extra)

    evaluated = []
    for row in (rows + added)[:MAX_ROWS]:
        evaluated.append({key: value_of(value, contexts) for key, value in row.items()})
    if len(axes) < len(declared) or not evaluated:
        return [Partial(row) for row in evaluated or [{}]]  # another job computes some of it
    return evaluated


def _combinations(axes: dict[str, list[Any]], excluded: list[Row]) -> list[Row]:
    """Return a row for each combination of the axes' values that no `exclude` rule matches."""
    if not axes:
        return []
    rows = []
    for values in islice(product(*axes.values()), MAX_ROWS):
        row = dict(zip(axes, values, strict=True))
        if not any(_fits_rule(row, rule) for rule in excluded):
            rows.append(row)
    return rows


def _fits_rule(row: Row, rule: Row) -> bool:
    """Return whether the row has every value that the rule names."""
    return all(row.get(key) == value for key, value in rule.items())


def _mappings(value: object) -> list[Row]:
    """Return the mappings in an `include` or `exclude` list, ignoring anything else."""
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
    """Return the best row for each check that the rows name. They must be sorted best first."""
    best: dict[str, Row] = {}
    for row in rows:
        named = [value for key, value in row.items() if _NAMES_A_CHECK.fullmatch(key)]
        check = str([value for value in named if value and not _PLATFORM.fullmatch(str(value))])
        best.setdefault(check, row)
    return [_with_python(row, machine.python) for row in list(best.values())[:MAX_CHOSEN]]


def _with_python(row: Row, python: str) -> Row:
    """Return the row with its Python version replaced by the machine's.

    That way, `tox -e py${{ matrix.python }}` finds an interpreter.
    """
    changed = type(row)(row)
    for key in row:
        if _PYTHON_KEY.fullmatch(key) and isinstance(row[key], str):
            changed[key] = python
    return changed
