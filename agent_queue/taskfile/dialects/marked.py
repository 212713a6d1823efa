"""Reads a to-do list that gives each task a heading, such as `2. Store` or `[P1] Store`."""

import re
from functools import cached_property
from statistics import median

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import beads, bullets, ordering
from agent_queue.taskfile.dialects.headed import TOPIC, Headed
from agent_queue.taskfile.outline import Heading, Note

_MARKED = re.compile(
    r"\W*(?:(?P<number>\d{1,3})[.)、](?!\d)|\[(?:P(?P<level>\d)|[^\W\d][\w -]{1,15})\](?![(\[]))"
    r"\W*(?P<title>[^\W\d].*)"
)
_LINES_OF_AN_ENTRY = 12  # The numbered chapters of a guide are longer, or mostly show code.


class Marked(Headed):
    """Reads the headings that begin with a number or a tag. Any document has plain ones."""

    _kind_of_section = "task"

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        headings = [each for each in self.outline.headings if bullets.is_a_topic(each.path[:-1])]
        return {each: mark for each in headings if each.path and (mark := _MARKED.match(each.text))}

    def numbering(self) -> None:
        """Return nothing, since such a list is remembered as written in sections."""

    def is_recognised(self) -> bool:
        return bool(self._sections)

    def are_the_plan(self) -> bool:
        """Return whether a file named as a to-do list is mostly short sections on one level."""
        return (
            bullets.is_a_to_do_list(self.outline)
            and sum(bool(item.description) for item in self._items) > 2
            and median(item.end - item.line for item in self._items) <= _LINES_OF_AN_ENTRY
            and 2 * sum("```" in item.description for item in self._items) < len(self._items)
            and len({heading.level for heading in self._sections}) == 1
            and not any(TOPIC.fullmatch(mark["title"]) for mark in self._sections.values())
            and 3 * len(lines_of(self._items)) > 2 * len(self.outline.lines)
        )

    def guesses(self) -> list[Note]:
        """Return a note on each section that has text, and is in no task."""
        taken = lines_of(self._items)
        apart = [each for each in self.outline.headings if each.path and each.line not in taken]
        why = "not queued: the tasks are the headings that have a number or a tag"
        return [(heading.line, why) for heading in apart if heading.prose]

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["number"] or heading.text

    def items(self) -> list[Item]:
        items = super().items()
        for item, mark in zip(self._items, self._sections.values(), strict=True):
            item.label = mark["number"]
            if mark["level"]:
                item.priority = item.priority or beads.LEVELS.get(int(mark["level"]))
        return items

    def arrange(self, items: list[Item]) -> str:
        """Run numbered sections in turn. One with a tag waits only if it has dependencies."""
        free = {item.line for item in items if not item.label and not self._dependency_field(item)}
        return ordering.unless_stated(items, free | self._stated.keys())
