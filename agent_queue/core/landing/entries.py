"""Merging what two tasks have added at the same place of a file that they share, such as a changelog."""

import re

MARKER_SIZE = 31  # longer than any line of such signs that a text is likely to have
_CHANGELOG = re.compile(r"(?i)(.*/)?(change_?log|changes|news|history|release[-_]?notes)(\.(md|rst|txt|adoc))?")
_CONFLICT = re.compile(
    rf"(?ms)^<{{{MARKER_SIZE}}} [^\n]*\n(.*?)^\|{{{MARKER_SIZE}}} [^\n]*\n(.*?)"
    rf"^={{{MARKER_SIZE}}}\r?\n(.*?)^>{{{MARKER_SIZE}}} [^\n]*\n"
)


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.fullmatch(path))


def with_both(path: str, marked: str) -> str | None:
    """`marked` shows each conflict with its base. None if a side has changed a line, and not only added some."""
    if any(base for _, base, _ in _CONFLICT.findall(marked)):
        return None
    join = _under_one_heading if is_changelog(path) else str.__add__
    return _CONFLICT.sub(lambda found: join(found[1], found[3]), marked)


def _under_one_heading(ours: str, theirs: str) -> str:
    """Both may have begun the same new section."""
    first, second = ours.splitlines(keepends=True), theirs.splitlines(keepends=True)
    shared = 0
    while shared < min(len(first), len(second)) and first[shared] == second[shared]:
        shared += 1
    if shared and first[shared:] and second[shared:] and not (first[-1] + second[-1]).strip():
        first.pop()  # the gap that ends the section
    return "".join([*first, *second[shared:]])
