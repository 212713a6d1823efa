"""Merges what two tasks have added at the same place of a file that they share.

In doubt, it stays a conflict.
"""

import json
import re
from typing import NamedTuple

from agent_queue.core.conflicts import changelogs
from agent_queue.core.text import indent_of

# What an entry defines, so that two of a name cannot both stand.
_KEY = re.compile(
    r"""(?x)(?:export\s+)?(?:
        (?:def|class|function|fn|func|const|let|var)\s+(\w+)
      | (\[[^\[\]]+\])\s*$
      | ["']?((?:@[\w.-]+/)?\w[\w./-]*)["']?(?:\[\w+\])?
        (?:\s*(?::(?![:/])|[=<>]|[~!]=|,?\s*$)|\s+v\d)
    )"""
)
_CLOSER = re.compile(r"[\])}]|</|(end|fi|done|esac)\b")


def marker_size(*texts: str) -> int:
    """Return a length for conflict markers that no line of such signs in the texts reaches."""
    lookalikes = re.findall(r"(?m)^[<|=>]{7,}", "\n".join(texts))
    return max(map(len, lookalikes), default=6) + 1


class Addition(NamedTuple):
    """What both sides have added at one place, and the merged text up to the next such place."""

    ours: str
    theirs: str
    following: str


def additions(marked: str, size: int) -> tuple[str, list[Addition]] | None:
    """Return the text above the first conflict, and the conflicts.

    `marked` shows each conflict with its base, between markers of this size. Return None if a
    side has changed a line.
    """
    conflict = (
        rf"(?ms)^<{{{size}}} [^\n]*\n(.*?)"
        rf"^\|{{{size}}} [^\n]*\n(.*?)"
        rf"^={{{size}}}\r?\n(.*?)"
        rf"^>{{{size}}} [^\n]*\n"
    )
    above, *rest = re.split(conflict, marked)
    if any(rest[1::4]):
        return None
    return above, list(map(Addition, rest[::4], rest[2::4], rest[3::4]))


def with_both(path: str, marked: str, size: int) -> str | None:
    """Return the file with each conflict resolved by keeping what both sides added.

    Return None if a side has changed a line, or if the additions cannot both stand.
    """
    found = additions(marked, size)
    if found is None:
        return None
    merged, conflicts = found
    for ours, theirs, following in conflicts:
        if changelogs.is_changelog(path):
            both = changelogs.joined(ours, theirs, following)
        else:
            both = _joined(ours, theirs)
        if both is None:
            return None
        merged += both + following

    if not _is_well_formed(path, merged):
        return None
    return merged


def _joined(ours: str, theirs: str) -> str | None:
    """Return our added lines and then theirs, or None if both define the same name."""
    first, second = ours.splitlines(keepends=True), theirs.splitlines(keepends=True)
    if all(_KEY.match(line.strip()) for line in first + second) and _is_flat(first + second):
        second = [line for line in second if line not in first]
    if _keys(first) & _keys(second):
        return None
    return "".join(first + second)


def _is_flat(lines: list[str]) -> bool:
    """Return whether the lines are a list with one entry on each, as of requirements."""
    opens_block = any(re.search(r"^\s*\[|[:\[({]\s*$", line) for line in lines)
    return not opens_block and len(set(map(indent_of, lines))) <= 1


def _keys(lines: list[str]) -> set[str]:
    """Return the names that the outermost entries define. What follows `[section]` is inside it."""
    lines = [line for line in lines if line.strip()]
    least_indent = min(map(indent_of, lines), default=0)
    outermost = [line.strip() for line in lines if indent_of(line) == least_indent]

    keys = set()
    is_in_section = False
    for line in outermost:
        if line.startswith("["):
            is_in_section = True
        elif is_in_section or _CLOSER.match(line):
            continue
        if found := _KEY.match(line):
            keys.add(found[found.lastindex or 0].lower())
    return keys


def _is_well_formed(path: str, text: str) -> bool:
    """Return false for JSON that does not parse, as when no side ended its entry with a comma."""
    try:
        if path.endswith(".json"):
            json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return True
