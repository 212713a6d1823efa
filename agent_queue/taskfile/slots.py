"""Changing statuses that are words: a table's cell, a section's `Status:` line, a JSON value."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import Anchor, TaskFile
from agent_queue.core.tasklists.items import Item, Slot
from agent_queue.core.tasklists.matching import Finder
from agent_queue.taskfile import reader


def written(text: str, values: Iterable[tuple[Slot, str]]) -> str:
    parts, position = [], 0
    for slot, value in sorted(dict(values).items()):
        parts += [text[position : slot.start], value]
        position = slot.end
    return "".join(parts) + text[position:]


@lru_cache(maxsize=4)
def _items(text: str) -> tuple[list[Item], Finder]:
    items: list[Item] = []
    if re.search(r"(?i)status|state|done|passes", text):  # most lists need no second parse
        with suppress(QueueError, UnicodeError):
            items = [item for item in reader.read(text, "", TaskFile()).items if item.slot]
    return items, Finder(items)


def split(old: str, new: str) -> tuple[str, list[tuple[Anchor, str]]]:
    """The new text with the statuses of the old, and the new statuses that were taken out."""
    before, reverted, changes = _items(old)[1], [], []
    for item in _items(new)[0]:
        if item.slot and (was := before.locate(item.anchor)) and was.slot:
            old_value, new_value = (
                old[was.slot.start : was.slot.end],
                new[item.slot.start : item.slot.end],
            )
            if old_value != new_value:
                reverted.append((item.slot, old_value))
                changes.append((item.anchor, new_value))
    return written(new, reverted), changes


def applied(text: str, changes: list[tuple[Anchor, str]]) -> str:
    found = ((_items(text)[1].locate(anchor), value) for anchor, value in changes)
    return written(text, [(item.slot, value) for item, value in found if item and item.slot])
