"""Backlog.md: one file is one task, described by its front matter. Its boxes are criteria."""

import re

from agent_queue.core.parse import PRIORITIES, as_tag, split_list
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import units
from agent_queue.taskfile.dialects.base import Dialect


class BacklogMd(Dialect):
    kind = "Backlog.md"
    unit = "file"

    def is_recognised(self) -> bool:
        return all(self._text(key) for key in ("id", "title", "status"))

    def items(self) -> list[Item]:
        outline, status = self.outline, self._text("status")
        body = re.sub(
            r"(?m)^<!-- [A-Z:]+ -->\n?", "", "\n".join(outline.lines[outline.body_start :])
        )
        item = Item(
            line=1, title=self._text("title"), state="open", boxes={}, description=body.strip()
        )
        item.key, item.after = self._text("id"), self._list("dependencies")
        item.tags = tuple(map(as_tag, self._list("labels")))
        item.priority = PRIORITIES.get(self._text("priority").lower())
        units.state_from_checklist(
            units.add_checklist(item, outline.boxes, describe=False), outline.boxes
        )
        if status.lower() in ("done", "completed"):
            item.state = "done"
        elif item.state == "open" and status.lower().replace(" ", "") not in (
            "todo",
            "open",
            "ready",
            "backlog",
        ):
            item.state, item.held_because = "held", f"its status is {status}"
        return [item]

    def arrange(self, items: list[Item]) -> str:
        return "by its dependencies"

    def _text(self, key: str) -> str:
        value = self.outline.front_matter.get(key)
        return value.strip() if isinstance(value, str) else ""

    def _list(self, key: str) -> tuple[str, ...]:
        value = self.outline.front_matter.get(key)
        return tuple(map(str, value)) if isinstance(value, list) else split_list(self._text(key))
