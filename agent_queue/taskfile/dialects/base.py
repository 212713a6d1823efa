"""Defines how a list of no particular tool is read, which each dialect builds on."""

import re
from collections.abc import Callable, Sequence

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import not_now, ordering, units
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.headings import is_numbered
from agent_queue.taskfile.outline import Box, Outline

_FEW_HEADINGS = 5  # A file with more may be a document, whose work is in its text.


def _headers(box: Box) -> list[str]:
    return [heading.text for heading in box.headings]


class Dialect:
    """Reads a free-form list. The other dialects say how they differ from it."""

    kind = "free-form"
    unit = "leaf"
    why_no_task = "it is outside every task"
    tolerates_cycles = False

    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def is_recognised(self) -> bool:
        return True

    def is_task(self, box: Box) -> bool:
        """Return whether the box is work, and not a criterion of the box that it is under."""
        return box.parent is None or not not_now.is_about_the_plan(box.label)

    def read(self, box: Box) -> Item:
        return item_from(box)

    def items(self) -> list[Item]:
        return units.by_box(self.outline, self.read, self.is_task, nested=self.unit == "leaf")

    def arrange(self, items: list[Item]) -> str:
        """Set what each item follows, and name that order."""
        tops = [item for item in items if item.parent is None and not item.optional]
        numbered = [item for item in tops if is_numbered(self.outline, item)]
        is_ours = self.outline.front_matter.get("kind") == "agent-queue"
        if len(tops) == len(numbered) > 1 and not is_ours and not self.states_its_order():
            return ordering.sequential(items)
        return ordering.parallel(items)

    def doubt(self) -> str | None:
        """Return why the author may have meant other tasks than those that we found."""
        if self.unit != "leaf" or len(self.outline.headings) <= _FEW_HEADINGS:
            return None
        has_criteria = any(not_now.are_criteria(_headers(box)) for box in self.outline.boxes)
        if has_criteria and not self.work_boxes():
            return "its only boxes are criteria, and its work is in its text"
        return None

    def work_boxes(self) -> list[Box]:
        """Return the boxes whose headers call them neither criteria nor something for later."""
        boxes = []
        for box in self.outline.boxes:
            headers = _headers(box)
            if not not_now.is_said_by(headers) and not not_now.are_criteria(headers):
                boxes.append(box)
        return boxes

    def held_boxes(self, sections: Sequence[Item] = ()) -> list[Item]:
        """Return the boxes under a "not now" header that are outside these sections.

        It serves a list whose tasks are not boxes.
        """
        inside = lines_of(sections)

        def is_held(box: Box) -> bool:
            return box.line not in inside and not_now.is_said_by(_headers(box))

        return units.by_box(self.outline, self.read, is_held, nested=False)

    def states_its_order(self) -> bool:
        """Return whether a box has our own `id` or `after`, which no guess may overrule."""
        return any(re.search(r"[(（]\s*(id|after)\s*[:：]", box.text) for box in self.outline.boxes)

    def has_heading(self, pattern: str) -> bool:
        return any(
            re.search(pattern, heading.text, re.IGNORECASE) for heading in self.outline.headings
        )

    def mostly(self, test: Callable[[Box], object]) -> bool:
        """Return whether more than half of the top boxes pass the test."""
        tops = [box for box in self.outline.boxes if box.parent is None]
        return sum(bool(test(box)) for box in tops) * 2 > len(tops)
