"""Reads a plan whose boxes are in its headings."""

import re
from functools import cached_property

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import units
from agent_queue.taskfile.dialects.headed import Headed
from agent_queue.taskfile.headings import (
    IN_TURN,
    NUMBERED,
    STEP,
)
from agent_queue.taskfile.outline import Heading

_ANY = re.compile("")


class Boxed(Headed):
    """Reads each heading that begins with a box, such as `## [ ] Store the cart`, as a task.

    A box that is under none of them is a task too.
    """

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        return {
            each: found
            for each in self.outline.headings
            if each.path and each.mark is not None
            if (
                found := NUMBERED.match(each.text) or STEP.match(each.text) or _ANY.match(each.text)
            )
        }

    @cached_property
    def _kind_of_section(self) -> str:
        return "task"

    def is_recognised(self) -> bool:
        """Return whether the headings are the tasks, and do not only sum up the boxes in them."""
        if not self.outline.boxes:
            return bool(self._sections)
        are_phases = self._has_boxes() and all(IN_TURN.match(each.text) for each in self._sections)
        return len(self._sections) > 1 and not are_phases

    def doubt(self) -> str | None:
        return None

    def _label(self, heading: Heading) -> str:
        found = self._sections[heading].groupdict()
        return found.get("id") or found.get("number") or ""

    def items(self) -> list[Item]:
        for item, heading in zip(self._items, self._sections, strict=True):
            item.label = self._label(heading) or None
            item.after += self._stated.get(item.line, ())
        inside = lines_of(self._items)
        others = units.by_box(
            self.outline, self.read, lambda box: box.line not in inside, nested=False
        )
        items = sorted(self._items + others, key=lambda item: item.line)

        indexes = {item.line: index for index, item in enumerate(items)}
        for heading in self._sections:
            if above := [each for each in heading.path[:-1] if each in self._sections]:
                items[indexes[heading.line]].parent = indexes[above[-1].line]
        return items
