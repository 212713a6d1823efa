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
           | [➕⏳🛫📅✅❌]\ufe0f?\s*\d{{4}}-\d\d-\d\d
           | 🔁\ufe0f?[\w\s,]+ | 🏁\ufe0f?\s*\w+ | \s\^[\w-]+
         ) (?P<tags>(?:\s+\#\S+)*+) \s*$""",
    re.VERBOSE,
)


class Obsidian(Dialect):
    kind = "Obsidian Tasks"
    tolerates_cycles = True  # the plugin does

    def is_recognised(self) -> bool:
        """Return whether a box has the `#task` tag, or ends in a sign that is only Obsidian's."""
        texts = [box.text for box in self.outline.boxes]
        if any(text.startswith("#task ") for text in texts):
            return True
        for text in texts:
            if text.isascii() and "::" not in text:
                continue
            found = _LAST_SIGN.search(text)
            if found and not found[0].startswith(("✅", " ")):
                return True
        return False

    def read(self, box: Box) -> Item:
        """Return the box as a task, with the signs at its end taken as its fields."""
        text = box.text
        fields = {}
        while found := _LAST_SIGN.search(text):
            text = text[: found.start()].rstrip() + found["tags"]
            if found["level"]:
                fields["priority"] = found["level"]
            elif found["sign"]:
                fields[_FIELDS[found["sign"]]] = found["ids"]
            elif found["field"]:
                fields[found["field"].lower()] = found["value"].strip()

        item = item_from(box, text)
        item.tags = tuple(tag for tag in item.tags if tag != "task")
        item.key = fields.get("id", item.key)
        item.after += split_list(fields.get("dependson", ""))
        item.priority = _LEVELS.get(fields.get("priority", ""), item.priority)
        return item
