"""Changes statuses that are words: a table's cell, a section's `Status:` line, a JSON value."""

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
    """Return the text with each value written into its slot."""
    parts = []
    position = 0
    for slot, value in sorted(dict(values).items()):
        parts += [text[position : slot.start], value]
        position = slot.end
    return "".join(parts) + text[position:]


@lru_cache(maxsize=4)
def _items(text: str) -> tuple[list[Item], Finder]:
    """Return the items that have a status, and a finder of them. An unreadable text has none."""
    items: list[Item] = []
    if re.search(
        r"(?i)status|state|done|passe[sd]|complete|implemented|[✅✔✓⬜⏳🚧🔄❌⛔]", text
    ):  # most lists need no second parse
        with suppress(QueueError, UnicodeError):
            document = reader.read(text, "plan", TaskFile(), is_new=True)
            items = [item for item in document.items if item.slot]
    return items, Finder(items)


def split(old: str, new: str) -> tuple[str, list[tuple[Anchor, str]]]:
    """Return the new text with the statuses of the old, and the statuses that were taken out."""
    _, old_finder = _items(old)
    new_items, _ = _items(new)
    reverted = []
    changes = []
    for item in new_items:
        was = old_finder.locate(item.anchor)
        if not (item.slot and was and was.slot):
            continue
        old_value = old[was.slot.start : was.slot.end]
        new_value = new[item.slot.start : item.slot.end]
        if old_value != new_value:
            reverted.append((item.slot, old_value))
            changes.append((item.anchor, new_value))
    return written(new, reverted), changes


def applied(text: str, changes: list[tuple[Anchor, str]]) -> str:
    """Return the text with the statuses that `split` took out, where it still has their items."""
    values = []
    for anchor, value in changes:
        _, finder = _items(text)
        item = finder.locate(anchor)
        if item and item.slot:
            values.append((item.slot, value))
    return written(text, values)
