"""Reads stories or milestones as numbered headings. Their boxes or bullets are criteria."""

import re
from functools import cached_property

from agent_queue.core import numbering
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import dependencies, not_now, ordering, tables, units
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Box, Heading, Outline

_NUMBERED = re.compile(rf"(?i)[\W\d]*(?:{numbering.LABEL})[*\]]*(?:\s*[:.(—–-]|$)")
_PREFIXES = {"us": "story", "m": "milestone", "t": "task"}
_FINEST_FIRST = ("story", "task", "milestone", "phase", "stage", "step")
_CRITERIA_LABEL = re.compile(
    r"(?i)\W*((acceptance|success|exit) criteria|done when|definition of done)\W*"
)


def _word(found: re.Match[str]) -> str:
    """Return what a numbered heading calls its section, such as "story" for `US-3`."""
    word = (found["prefix"] or found["word"]).lower()
    return _PREFIXES.get(word, word)


def numbered_headings(outline: Outline) -> dict[Heading, re.Match[str]]:
    """Return the numbered headings of the finest kind, which is likeliest the unit of work."""
    found = _all_numbered(outline)
    word = min(map(_word, found.values()), key=_FINEST_FIRST.index, default=None)
    return {heading: match for heading, match in found.items() if _word(match) == word}


def _all_numbered(outline: Outline) -> dict[Heading, re.Match[str]]:
    """Return each heading that is numbered, apart from the file's title, with its match."""
    headings = outline.headings[1:] if outline.title else outline.headings
    return {heading: found for heading in headings if (found := _NUMBERED.match(heading.text))}


class Headed(Dialect):
    kind = "headings"
    unit = "section"
    why_no_task = "it is outside every story or milestone"

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        return numbered_headings(self.outline)

    @cached_property
    def _kind_of_section(self) -> str:
        return _word(next(iter(self._sections.values())))

    def is_recognised(self) -> bool:
        """Return whether the numbered sections are the tasks, rather than the boxes in them."""
        if not self._sections or self.states_its_order():
            return False
        boxes = self.work_boxes()
        inside = [box for box in boxes if not self._sections.keys().isdisjoint(box.headings)]
        if not boxes or (inside and self._kind_of_section == "story"):
            return True
        if 2 * len(inside) <= len(boxes):
            return False
        return self._kind_of_section == "task" or all(map(self._is_criterion, inside))

    def _is_criterion(self, box: Box) -> bool:
        """Return whether the box is right under a milestone, or under a label for criteria.

        Under a phase, or a subheading of a milestone, boxes are most often the work itself.
        """
        found = self._sections.get(box.headings[-1])
        if found and (found["word"] or "").lower() == "milestone":
            return True
        return self._is_labelled(box.line)

    def _is_labelled(self, line: int) -> bool:
        """Return whether the list with this line follows a label like "Acceptance criteria"."""
        for number in range(line - 1, 0, -1):
            text = self.outline.lines[number - 1]
            if text.strip() and not re.match(r"\s|[-*+] \[", text):
                return bool(_CRITERIA_LABEL.fullmatch(text))
        return False

    def doubt(self) -> str | None:
        """Return why the numbered headings may not be the file's tasks, or not all of them."""
        sections = self._sections.keys()
        for box in self.work_boxes():
            if sections.isdisjoint(box.headings) and not box.mark:
                return f"it has both numbered headings and boxes outside them (line {box.line})"
        current = [heading for heading in sections if not not_now.is_said_by([heading.text])]
        if len({self._label(heading) for heading in current}) < len(current):
            return "its headings use a number twice"
        if line := self._row_without_a_heading():
            return f"a table names work that has no heading (line {line})"

        if any(not sections.isdisjoint(box.headings) for box in self.outline.boxes):
            return None
        for table in tables.find(self.outline):
            has_status = table.column("status") is not None
            if has_status and table.column(self._kind_of_section) is not None:
                return f"its progress is kept apart from its headings (line {table.line})"
        if self._kind_of_section in ("story", "task"):
            return None
        return self._doubt_about_the_unit()

    def _row_without_a_heading(self) -> int | None:
        """Return the line of a table's row that begins with an id which no heading has."""
        ids = {found["id"].upper() for found in _all_numbered(self.outline).values() if found["id"]}
        if not ids:
            return None
        for number, text in enumerate(self.outline.lines, 1):
            if not text.startswith("|"):
                continue
            found = _NUMBERED.match(text.split("|")[1].strip())
            if not found or not found["id"]:
                continue
            if _word(found) == self._kind_of_section and found["id"].upper() not in ids:
                return number
        return None

    def _doubt_about_the_unit(self) -> str | None:
        """Return why sections as large as milestones or phases may not be the tasks."""
        outline = self.outline
        for heading in outline.headings:
            if not re.match(r"\W*\d+\.\d", heading.text):
                continue
            if not self._sections.keys().isdisjoint(outline.enclosing(heading.line)[:-1]):
                kind = self._kind_of_section
                return f"a task could be a {kind}, or a heading inside one (line {heading.line})"

        inside = sum(item.end - item.line + 1 for item in self._items)
        if 3 * inside < len(outline.lines):
            return "most of its text is outside its numbered headings"
        return None

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["id"] or self._sections[heading]["number"]

    @cached_property
    def _items(self) -> list[Item]:
        return units.by_heading(self.outline, list(self._sections), whole_title=True)

    @cached_property
    def _stated(self) -> dict[int, tuple[str, ...]]:
        """Return what sections say they depend on, by their line.

        One that is unclear is left out, and so keeps its place in the file's order.
        """
        labels = list(map(self._label, self._sections))
        stated = {}
        for index, item in enumerate(self._items):
            field = units.field_of(self.outline, item, "depend")
            field = field or units.field_of(self.outline, item, "blocked by")
            if field is None:
                continue
            _, value = field
            text = re.sub(rf"(?i)\b{self._kind_of_section}s? ", "", value)
            if not text:
                continue
            named = dependencies.named(text, labels, index)
            if named is not None and set(named) <= set(labels):
                stated[item.line] = named
        return stated

    def items(self) -> list[Item]:
        for item, heading in zip(self._items, self._sections, strict=True):
            item.label = self._label(heading)
            item.after += self._stated.get(item.line, ())
        return sorted(self._items + self.held_boxes(self._items), key=lambda item: item.line)

    def arrange(self, items: list[Item]) -> str:
        return ordering.unless_stated(items, self._stated)


class Phased(Dialect):
    """Reads each box under `Phase 1`, `Phase 2` and so on as a task, in that order."""

    kind = "phased"

    def is_recognised(self) -> bool:
        phases = numbered_headings(self.outline).keys()
        used = {
            heading for box in self.outline.boxes for heading in box.headings if heading in phases
        }
        return (
            len(used) > 1
            and not self.states_its_order()
            and self.mostly(lambda box: used & {*box.headings})
        )

    def arrange(self, items: list[Item]) -> str:
        return ordering.sequential(items)
