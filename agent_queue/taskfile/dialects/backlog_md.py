"""Backlog.md: one file is one task, described by its front matter. Its boxes are criteria."""

import re

from agent_queue.core.parse import PRIORITIES, as_tag, split_list
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import units
from agent_queue.taskfile.dialects.base import Dialect

_OPEN_STATUSES = ("todo", "open", "ready", "backlog")


class BacklogMd(Dialect):
    kind = "Backlog.md"
    unit = "file"

    def is_recognised(self) -> bool:
        return all(self._text(key) for key in ("id", "title", "status"))

    def items(self) -> list[Item]:
        """Return the file's one task. A status that is neither open nor done holds it."""
        outline = self.outline
        body = "\n".join(outline.lines[outline.body_start :])
        body = re.sub(r"(?m)^<!-- [A-Z:]+ -->\n?", "", body).strip()
        item = Item(line=1, title=self._text("title"), state="open", boxes={}, description=body)
        item.key = self._text("id")
        item.after = self._list("dependencies")
        item.tags = tuple(map(as_tag, self._list("labels")))
        item.priority = PRIORITIES.get(self._text("priority").lower())
        units.add_checklist(item, outline.boxes, describe=False)
        units.state_from_checklist(item, outline.boxes)

        status = self._text("status")
        if status.lower() in ("done", "completed"):
            item.state = "done"
        elif item.state == "open" and status.lower().replace(" ", "") not in _OPEN_STATUSES:
            item.state = "held"
            item.held_because = f"its status is {status}"
        return [item]

    def arrange(self, items: list[Item]) -> str:
        return "by its dependencies"

    def _text(self, key: str) -> str:
        """Return a value of the front matter, or "" if it is missing or is no text."""
        value = self.outline.front_matter.get(key)
        return value.strip() if isinstance(value, str) else ""

    def _list(self, key: str) -> tuple[str, ...]:
        """Return a value of the front matter that is a YAML list, or a list in one string."""
        value = self.outline.front_matter.get(key)
        if isinstance(value, list):
            return tuple(map(str, value))
        return split_list(self._text(key))
