"""Mends the indents, fences and headings that markdown reads otherwise than their author meant.

Each repair keeps the number of lines.
"""

import re
import textwrap
from itertools import groupby

BULLET = r"(?:[-*+]|\d{1,9}[.)])"
LIST_ITEM = re.compile(rf"\s*{BULLET}\s")
_FENCE = re.compile(r"\s*+(?P<signs>`{3,}+|~{3,}+)\s*+(?P<language>[^`\s]*+)[^`]*+")
# These lines may serve as headings: `**Phase 2: Pay**` or `Task 2.1: Pay`, and `**Payments**`.
NUMBERED_LABEL = re.compile(
    r"(\*\*(?:[^\w\s]{1,2} )?)?(?![a-z])[^\W\d_]+[ -]?\d\d?(?:\.\d+)*\b(?(1)|(?::| [(—–-])).*"
)
BOLD_LABEL = re.compile(r"\*\*[^*]+\*\*:?\s*")
_INNER_LABEL = re.compile(r"(?i)\W*(?:task|story|step|us\b|t-?\d|\w+[ -]\d+\.\d)")


def as_heading(line: str, labels: re.Pattern[str] | None) -> str:
    """Return the line as one of the lowest headings, if it is one of these labels."""
    if not labels or not labels.fullmatch(line):
        return line
    level = 6 if _INNER_LABEL.match(line) else 5
    return f"{'#' * level} {line.replace('**', '')}"


def with_signs_dedented(lines: list[str], signs: set[int]) -> list[str]:
    """Return the lines with each run of unread `☐` lines moved left, to where a list may begin.

    A word processor indents freely, and markdown takes that for code or for more of a paragraph.
    `signs` has the indexes of those lines.
    """
    moved: list[str] = []
    for is_sign, run in groupby(enumerate(lines), lambda pair: pair[0] in signs):
        text = "\n".join(line for _, line in run)
        if is_sign:
            item = LIST_ITEM.match(next(filter(str.strip, reversed(moved)), ""))
            text = textwrap.indent(textwrap.dedent(text), " " * (item.end() if item else 0))
        moved += text.split("\n")
    return moved


def without_inner_fences(lines: list[str]) -> list[str]:
    """Return the lines without the fences of code that is shown inside a block of markdown.

    Authors nest fences of one length, though by the standard the inner one ends the outer one.
    Fences that do not pair up are left to the standard.
    """
    kept = list(lines)
    outer = None
    inner: list[int] = []
    for index, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if not fence:
            continue
        if outer is None:
            outer = fence
        elif not fence["signs"].startswith(outer["signs"]):
            continue
        elif len(inner) % 2 and fence["language"]:
            inner = []
            outer = fence
        elif len(inner) % 2 or (fence["language"] and outer["language"] in ("markdown", "md")):
            inner.append(index)
        elif not fence["language"]:
            for each in inner:
                kept[each] = ""
            inner = []
            outer = None
    return kept
