"""Reads dependencies as people write them: `T1, T3-T5`, `Task 2`, `none`."""

import re
from collections.abc import Sequence

_NONE = re.compile(r"(?i)\W*(?:(?:none|nothing|n/a|no dependencies)\W*)?")
_SEPARATOR = re.compile(r"(?i)[,;&+]|<br ?/?>|\band\b")
_RANGE = re.compile(r"(?i)[-–—~]|\.\.+| to | through ")
_WORD = re.compile(r"(?i)^(?:#|(?:tasks?|story|stories|milestones?|steps?) #?)")
_ID = re.compile(r"[A-Za-z]{1,8}[-_]?\d[\w.-]*")


def named(text: str, labels: Sequence[str], own: int) -> tuple[str, ...] | None:
    """Return the labels that the text names, or None if it says more than that.

    `labels` are those of all tasks in the file's order, and `own` is the index of this task's.
    """
    text = re.sub(r"\([^()]*\)|[*`\[\]]", "", text).strip(" .")
    if _NONE.fullmatch(text):
        return ()
    if re.fullmatch(r"(?i)all( (of the )?(above|previous))?( tasks)?", text):
        return tuple(filter(None, labels[:own]))

    found: list[str] = []
    for part in filter(None, map(str.strip, _SEPARATOR.split(text))):
        names = _names(part, labels)
        if names is None:
            return None
        found += names
    return tuple(name for name in dict.fromkeys(found) if name != labels[own])


def _names(part: str, labels: Sequence[str]) -> Sequence[str] | None:
    """Return the labels that one entry or range stands for, or None if it is unclear."""
    part = _WORD.sub("", part)
    if all(word in labels for word in part.split()):
        return part.split()

    for dash in _RANGE.finditer(part):
        first = part[: dash.start()].strip()
        last = _WORD.sub("", part[dash.end() :].strip())
        if first in labels and last in labels:
            return labels[labels.index(first) : labels.index(last) + 1] or None

    if _ID.fullmatch(part):  # It may be an id in another file.
        return [part]
    return None
