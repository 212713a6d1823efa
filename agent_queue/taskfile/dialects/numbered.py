"""What the dialects that number their boxes have in common."""

import re

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import ordering
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Box

_NUMBER = re.compile(
    r"(?:\*\*)?(?:T|Task )?(?P<label>\d{1,3}(?:\.\d{1,3}[a-z]?)*)(?P<end>[.:)]?)(?P<star>\*(?!\*))?(?:\*\*)?:?\s"
)


def number_of(box: Box) -> str | None:
    found = _NUMBER.match(box.text)
    # "3 retries at most" begins with a number, and is not numbered.
    return (
        found["label"]
        if found and (found["end"] or "." in found["label"] or "T" in found[0])
        else None
    )


class Numbered(Dialect):
    def read(self, box: Box, text: str | None = None) -> Item:
        item = item_from(box, text)
        item.label = number_of(box)
        if (found := _NUMBER.match(box.text)) and found["star"]:
            item.make_optional()
        return item

    def items(self) -> list[Item]:
        self._nest_by_number()
        items = super().items()
        _settle_groups(items)
        return items

    def arrange(self, items: list[Item]) -> str:
        return ordering.sequential(items)

    def _nest_by_number(self) -> None:
        """2.1 belongs to 2 or 2.0, indented or not."""
        seen: dict[str, Box] = {}
        for box in self.outline.boxes:
            if number := (number_of(box) or "").removesuffix(".0"):
                box.parent = box.parent or seen.get(number.rpartition(".")[0])
                seen[number] = box


def _settle_groups(items: list[Item]) -> None:
    """Here a parent is only a heading for its children, and never work of its own."""
    children: dict[int | None, list[Item]] = {}
    for index, item in reversed(list(enumerate(items))):
        required = [child.state for child in children.get(index, ()) if not child.optional]
        if index in children and not required:
            item.make_optional()
        elif item.state == "open" and set(required) == {"done"}:
            item.state = "done"
        children.setdefault(item.parent, []).append(item)
