import re
from collections.abc import Callable, Sequence

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import not_now, ordering, units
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

    def doubt(self) -> str | None:
        """Why the author may have meant something else."""
        outline = self.outline
        criteria = [
            box for box in outline.boxes if not_now.are_criteria(each.text for each in box.headings)
        ]
        if criteria and len(outline.headings) > 5 and self.unit == "leaf" and not self.work_boxes():
            return "its only boxes are criteria, and its work is in its text"
        return None

    def work_boxes(self) -> list[Box]:
        """Those whose headers call them neither criteria nor something for later."""
        headers = ((box, [heading.text for heading in box.headings]) for box in self.outline.boxes)
        return [
            box
            for box, texts in headers
            if not not_now.is_said_by(texts) and not not_now.are_criteria(texts)
        ]

    def held_boxes(self, sections: Sequence[Item] = ()) -> list[Item]:
        """For a list whose tasks are not boxes: those under a "not now" header, outside these sections."""
        inside = {line for item in sections for line in range(item.line, item.end + 1)}

        def is_held(box: Box) -> bool:
            return box.line not in inside and not_now.is_said_by(
                heading.text for heading in box.headings
            )

        return units.by_box(self.outline, self.read, is_held, nested=False)

    def states_its_order(self) -> bool:
        """In our own syntax, which no guess may overrule."""
        return any(re.search(r"\((id|after):", box.text) for box in self.outline.boxes)

    def has_heading(self, pattern: str) -> bool:
        return any(
            re.search(pattern, heading.text, re.IGNORECASE) for heading in self.outline.headings
        )

    def mostly(self, test: Callable[[Box], object]) -> bool:
        tops = [box for box in self.outline.boxes if box.parent is None]
        return sum(bool(test(box)) for box in tops) * 2 > len(tops)
