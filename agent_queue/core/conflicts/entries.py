"""Merging what two tasks have added at the same place of a file that they share. In doubt, it is a conflict."""

import json
import re

from agent_queue.core.conflicts import changelogs
from agent_queue.core.text import indent_of

# What an entry defines, so that two of a name cannot both stand.
_KEY = re.compile(
    r"""(?x)(?:export\s+)?(?:
        (?:def|class|function|fn|func|const|let|var)\s+(\w+)
      | (\[[^\[\]]+\])\s*$
      | ["']?((?:@[\w.-]+/)?\w[\w./-]*)["']?(?:\[\w+\])?(?:\s*(?::(?![:/])|[=<>]|[~!]=|,?\s*$)|\s+v\d)
    )"""
)
_CLOSER = re.compile(r"[\])}]|</|(end|fi|done|esac)\b")


def marker_size(*texts: str) -> int:
    """Longer than any line of such signs in them."""
    return max(map(len, re.findall(r"(?m)^[<|=>]{7,}", "\n".join(texts))), default=6) + 1


def with_both(path: str, marked: str, size: int) -> str | None:
    """`marked` shows each conflict with its base. None if a side has changed a line, and not only added some."""
    conflict = rf"(?ms)^<{{{size}}} [^\n]*\n(.*?)^\|{{{size}}} [^\n]*\n(.*?)^={{{size}}}\r?\n(.*?)^>{{{size}}} [^\n]*\n"
    merged, *rest = re.split(conflict, marked)
    for start in range(0, len(rest), 4):
        ours, base, theirs, following = rest[start : start + 4]
        if base:
            return None
        both = (
            changelogs.joined(ours, theirs, following)
            if changelogs.is_changelog(path)
            else _joined(ours, theirs)
        )
        if both is None:
            return None
        merged += both + following
    return merged if _is_well_formed(path, merged) else None


def _joined(ours: str, theirs: str) -> str | None:
    first, second = ours.splitlines(keepends=True), theirs.splitlines(keepends=True)
    if all(_KEY.match(line.strip()) for line in first + second) and _is_flat(first + second):
        second = [line for line in second if line not in first]
    return None if _keys(first) & _keys(second) else "".join(first + second)


def _is_flat(lines: list[str]) -> bool:
    """A list with one entry on each line, as of requirements."""
    opens_block = any(re.search(r"^\s*\[|[:\[({]\s*$", line) for line in lines)
    return not opens_block and len(set(map(indent_of, lines))) <= 1


def _keys(lines: list[str]) -> set[str]:
    """Of the outermost entries. What follows a `[section]` is inside it."""
    lines = [line for line in lines if line.strip()]
    outermost = min(map(indent_of, lines), default=0)
    keys, is_in_section = set(), False
    for line in (line.strip() for line in lines if indent_of(line) == outermost):
        is_in_section |= line.startswith("[")
        found = None if _CLOSER.match(line) else _KEY.match(line)
        if found and (line.startswith("[") or not is_in_section):
            keys.add(found[found.lastindex or 0].lower())
    return keys


def _is_well_formed(path: str, text: str) -> bool:
    """Neither side need have ended its entry with a comma."""
    try:
        if path.endswith(".json"):
            json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return True
