"""Stories or milestones as numbered headings. Their boxes or bullets are their criteria."""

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
    word = (found["prefix"] or found["word"]).lower()
    return _PREFIXES.get(word, word)


def numbered_headings(outline: Outline) -> dict[Heading, re.Match[str]]:
    """Those of the one kind that is likeliest to be the unit of work."""
    found = _all_numbered(outline)
    word = min(map(_word, found.values()), key=_FINEST_FIRST.index, default=None)
    return {heading: match for heading, match in found.items() if _word(match) == word}


def _all_numbered(outline: Outline) -> dict[Heading, re.Match[str]]:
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
        """Under a phase, or a subheading of a milestone, boxes are most often the work itself."""
        found = self._sections.get(box.headings[-1])
        return bool(found and (found["word"] or "").lower() == "milestone") or self._is_labelled(
            box.line
        )

    def _is_labelled(self, line: int) -> bool:
        above = (self.outline.lines[index] for index in range(line - 2, -1, -1))
        label = next(
            (text for text in above if text.strip() and not re.match(r"\s|[-*+] \[", text)), ""
        )
        return bool(_CRITERIA_LABEL.fullmatch(label))

    def doubt(self) -> str | None:
        outline, sections = self.outline, self._sections.keys()
        if loose := [
            box for box in self.work_boxes() if sections.isdisjoint(box.headings) and not box.mark
        ]:
            return f"it has both numbered headings and boxes outside them (line {loose[0].line})"
        current = [heading for heading in sections if not not_now.is_said_by([heading.text])]
        if len({self._label(heading) for heading in current}) < len(current):
            return "its headings use a number twice"
        if line := self._row_without_a_heading():
            return f"a table names work that has no heading (line {line})"
        if any(not sections.isdisjoint(box.headings) for box in outline.boxes):
            return None
        for table in tables.find(outline):
            if (
                table.column("status") is not None
                and table.column(self._kind_of_section) is not None
            ):
                return f"its progress is kept apart from its headings (line {table.line})"
        return None if self._kind_of_section in ("story", "task") else self._doubt_about_the_unit()

    def _row_without_a_heading(self) -> int | None:
        ids = {found["id"].upper() for found in _all_numbered(self.outline).values() if found["id"]}
        for number, text in enumerate(self.outline.lines, 1):
            found = _NUMBERED.match(text.split("|")[1].strip()) if text.startswith("|") else None
            is_alike = found and found["id"] and _word(found) == self._kind_of_section
            if ids and found and is_alike and found["id"].upper() not in ids:
                return number
        return None

    def _doubt_about_the_unit(self) -> str | None:
        outline, sections = self.outline, self._sections.keys()
        for heading in outline.headings:
            if re.match(r"\W*\d+\.\d", heading.text) and not sections.isdisjoint(
                outline.enclosing(heading.line)[:-1]
            ):
                return f"a task could be a {self._kind_of_section}, or a heading inside one (line {heading.line})"
        inside = sum(item.end - item.line + 1 for item in self._items)
        return (
            "most of its text is outside its numbered headings"
            if 3 * inside < len(outline.lines)
            else None
        )

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["id"] or self._sections[heading]["number"]

    @cached_property
    def _items(self) -> list[Item]:
        return units.by_heading(self.outline, list(self._sections), whole_title=True)

    @cached_property
    def _stated(self) -> dict[int, tuple[str, ...]]:
        """What sections say they depend on, by their line. One that is unclear keeps its place in the file's order."""
        labels, stated = list(map(self._label, self._sections)), {}
        for index, item in enumerate(self._items):
            if field := units.field_of(self.outline, item, "depend"):
                text = re.sub(rf"(?i)\b{self._kind_of_section}s? ", "", field[1])
                if (
                    text
                    and (named := dependencies.named(text, labels, index)) is not None
                    and {*named} <= {*labels}
                ):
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
    """Boxes under `Phase 1`, `Phase 2` and so on: each is a task, and the numbers are an order."""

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
