"""Names the fields of a JSON task that point to another task, and that we do not follow."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agent_queue.core.tasklists.items import Item

_HARMLESS = re.compile(r"(?i)relat|see_?also|id$|title|name|priority|subtasks|comments")
_A_LINK = re.compile(r"(?i)parent|child|block|depend|wait|after|before|prereq|link")


def unread(entries: Sequence[tuple[Item, dict[str, Any]]]) -> list[tuple[int, str]]:
    """Return a note on each open task with such a field. Each comes with the fields not read."""
    by_label = {item.label: item for item, _ in entries if item.label}
    notes = []
    for item, fields in entries:
        for key, value in fields.items():
            if item.state != "open" or _HARMLESS.match(key):
                continue
            # A bare number may be anything, such as an estimate.
            names = [name for name in _values(value) if _A_LINK.search(key) or not _is_number(name)]
            others = [by_label[name] for name in names if name in by_label]
            if any(_are_apart(item, other) for other in others):
                why = f"its {key} names another task, and is not followed: add a dependency"
                notes.append((item.line, why))
    return notes


def _is_number(name: str) -> bool:
    return name.replace(".", "").isdigit()


def _are_apart(item: Item, other: Item) -> bool:
    """Return whether both are still to do, and neither is said to wait for the other."""
    if other is item or other.state == "done":
        return False
    return other.label not in item.after and item.label not in other.after


def _values(value: Any) -> Iterator[str]:
    """Yield each text and number in a value, however deep it is."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _values(each)
    else:
        yield str(value)
