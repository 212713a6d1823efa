import re
from collections.abc import Callable

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import ordering, units
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.outline import Box, Outline


class Dialect:
    """A free-form list. The other dialects say how they differ from it."""

    kind = "free-form"
    unit = "leaf"
    why_no_task = "it is outside every task"
    tolerates_cycles = False

    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def is_recognised(self) -> bool:
        return True

    def is_task(self, box: Box) -> bool:
        return True

    def read(self, box: Box) -> Item:
        return item_from(box)

    def items(self) -> list[Item]:
        return units.by_box(self.outline, self.read, self.is_task, nested=self.unit == "leaf")

    def arrange(self, items: list[Item]) -> str:
        """Set what each item follows, and name that order."""
        return ordering.parallel(items)

    def has_heading(self, pattern: str) -> bool:
        return any(re.search(pattern, heading.text, re.IGNORECASE) for heading in self.outline.headings)

    def mostly(self, test: Callable[[Box], object]) -> bool:
        tops = [box for box in self.outline.boxes if box.parent is None]
        return sum(bool(test(box)) for box in tops) * 2 > len(tops)
