"""Obsidian Tasks: signs at the end of a line, as emoji or as Dataview fields."""

import re

from agent_queue.core.parse import split_list
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Box

_LEVELS = {
    "🔺": 10,
    "⏫": 8,
    "🔼": 6,
    "🔽": 3,
    "⏬": 1,
    "highest": 10,
    "high": 8,
    "medium": 6,
    "low": 3,
    "lowest": 1,
}
_FIELDS = {"🆔": "id", "⛔": "dependson"}
_IDS = r"[\w-]+(?:\s*,\s*[\w-]+)*"
_LAST_SIGN = re.compile(
    rf"""(?: (?P<level>[🔺⏫🔼🔽⏬])\ufe0f?
           | (?P<sign>[🆔⛔])\ufe0f?\s*(?P<ids>{_IDS})
           | [\[(](?P<field>\w+)::\s*(?P<value>[^\])]*)[\])],?
           | [➕⏳🛫📅✅❌]\ufe0f?\s*\d{{4}}-\d\d-\d\d | 🔁\ufe0f?[\w\s,]+ | 🏁\ufe0f?\s*\w+ | \s\^[\w-]+
         ) (?P<tags>(?:\s+\#\S+)*+) \s*$""",
    re.VERBOSE,
)


class Obsidian(Dialect):
    kind = "Obsidian Tasks"
    tolerates_cycles = True  # the plugin does

    def is_recognised(self) -> bool:
        texts = [box.text for box in self.outline.boxes]
        if any(text.startswith("#task ") for text in texts):
            return True
        marked = (text for text in texts if not text.isascii() or "::" in text)
        return any(
            (found := _LAST_SIGN.search(text)) and found[0][0] not in "✅ " for text in marked
        )

    def read(self, box: Box) -> Item:
        text, fields = box.text, {}
        while found := _LAST_SIGN.search(text):
            text = text[: found.start()].rstrip() + found["tags"]
            name = (
                "priority" if found["level"] else _FIELDS.get(found["sign"]) or found["field"] or ""
            )
            fields[name.lower()] = (found["level"] or found["ids"] or found["value"] or "").strip()
        item = item_from(box, text)
        item.tags = tuple(tag for tag in item.tags if tag != "task")
        item.key = fields.get("id", item.key)
        item.after += split_list(fields.get("dependson", ""))
        item.priority = _LEVELS.get(fields.get("priority", ""), item.priority)
        return item
