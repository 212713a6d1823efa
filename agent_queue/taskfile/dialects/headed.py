"""Reads stories or milestones as numbered headings. Their boxes or bullets are criteria."""

import re
from functools import cached_property

from agent_queue.core.model.source import Numbering
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import dependencies, not_now, ordering, tables, units
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.headings import (
    COUNTED,
    IN_TURN,
    NUMBERED,
    STEP,
    all_numbered,
    counts_upwards,
    is_called_a_plan,
    numbered_headings,
    word_of,
)
from agent_queue.taskfile.outline import Box, Heading, Note, Outline

TOPIC = re.compile(
    r"(?i)(goals?|objectives?|overview|scope|context|background|deliverables|risks|notes"
    r"|(acceptance|success|exit) criteria)\W*"
)
_CRITERIA_LABEL = re.compile(
    r"(?i)\W*((acceptance|success|exit) criteria|done when|definition of done"
    r"|tests|testing|checks|verify|verification|validation)( checklist)?\W*"
)
OF_THE_WORK = re.compile(
    r"(?i)\b(implementation|development|build|migration) (steps|phases|stages|milestones|plan)\b"
    r"|^[\W\d]*(phases|milestones|roadmap)\W*$"
)
_OF_THE_PRODUCT = re.compile(
    r"(?i)\b((user|data|request) (flow|journey)|how (it|this) works|usage|walkthrough"
    r"|getting started|quick ?start)\b"
)


# Steps and stages are left out, since a recipe and a pipeline have them too.
_OF_A_SCHEDULE = re.compile(r"(?i)\W*(?:phase|fase|milestone|sprint|week|iteration)")
_OF_THE_DESIGN = re.compile(r"(?i)\b(?:ar[cq]\w+tect|pipeline|lifecycle|algorit|protocol|rollout)")


class Headed(Dialect):
    kind = "headings"
    unit = "section"
    why_no_task = "it is outside every story or milestone"

    def __init__(self, outline: Outline, known: Numbering | None = None) -> None:
        """`known` is what an earlier reading of the same plan found."""
        super().__init__(outline)
        self.known = known

    def has_sections(self) -> bool:
        return bool(self._sections)

    def numbering(self) -> Numbering | None:
        """Return what a later reading must know to take the same headings as the tasks."""
        return Numbering("sections")

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        return numbered_headings(self.outline)

    @cached_property
    def _kind_of_section(self) -> str:
        return word_of(next(iter(self._sections.values())))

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
        return (
            self.doubt_about_the_rest()
            or self.doubt_about_being_work()
            or self._doubt_about_the_unit()
        )

    def _are_surely_tasks(self) -> bool:
        return self._has_boxes() or self._kind_of_section in ("story", "task")

    def doubt_about_being_work(self) -> str | None:
        """Return why the numbered headings may be no work at all, which no unit would settle."""
        if not self._sections or self._are_surely_tasks():
            return None
        if _OF_THE_PRODUCT.search(self._introduction()):
            line = next(iter(self._sections)).line
            return f"its numbered headings may describe the product, and not work (line {line})"
        if self._are_a_small_part() and not self._follow_a_design():
            return "most of its text is outside its numbered headings"
        return None

    def _introduction(self) -> str:
        """Return the text of the heading that leads to the first section, if there is one."""
        first = next(iter(self._sections))
        before = [each for each in self.outline.headings if each.line < first.line and each.path]
        leading = [each.text for each in before if each.level <= first.level]
        if first.path[1:]:
            return first.path[-2].text
        return leading[-1] if leading else ""

    def _has_boxes(self) -> bool:
        sections = self._sections.keys()
        return any(not sections.isdisjoint(box.headings) for box in self.outline.boxes)

    def doubt_about_the_rest(self) -> str | None:
        """Return why work or progress may be written outside the numbered headings."""
        sections = self._sections.keys()
        for box in self.work_boxes():
            is_open_work = not box.mark and not not_now.is_about_the_plan(box.label)
            if is_open_work and sections.isdisjoint(box.headings):
                return f"it has both numbered headings and boxes outside them (line {box.line})"
        current = [heading for heading in sections if not not_now.is_said_by([heading.text])]
        if len({self._label(heading) for heading in current}) < len(current):
            return "its headings use a number twice"
        if line := self._row_without_a_heading():
            return f"a table names work that has no heading (line {line})"

        if self._has_boxes():
            return None
        for table in tables.find(self.outline):
            has_status = table.column("status") is not None
            if has_status and table.column(self._kind_of_section) is not None:
                return f"its progress is kept apart from its headings (line {table.line})"
        return None

    def _row_without_a_heading(self) -> int | None:
        """Return the line of a table's row that begins with an id which no heading has."""
        ids = {found["id"].upper() for found in all_numbered(self.outline).values() if found["id"]}
        if not ids:
            return None
        for number, text in enumerate(self.outline.lines, 1):
            if not text.startswith("|"):
                continue
            found = NUMBERED.match(text.split("|")[1].strip())
            if not found or not found["id"]:
                continue
            if word_of(found) == self._kind_of_section and found["id"].upper() not in ids:
                return number
        return None

    def _doubt_about_the_unit(self) -> str | None:
        """Return why sections as large as milestones or phases may not be the tasks."""
        if self._are_surely_tasks():
            return None
        for heading in self.outline.headings:
            if not STEP.match(heading.text):
                continue
            if not self._sections.keys().isdisjoint(heading.path[:-1]):
                kind = self._kind_of_section
                return f"a task could be a {kind}, or a heading inside one (line {heading.line})"
        return None

    def _are_a_small_part(self) -> bool:
        inside = sum(item.end - item.line + 1 for item in self._items)
        return 3 * inside < len(self.outline.lines) and not OF_THE_WORK.search(self._introduction())

    def _follow_a_design(self) -> bool:
        """Return whether the sections are a whole schedule in the second half of a plan.

        A plan first says what to build, and then in which order.
        """
        texts = [heading.text for heading in self._sections]
        return (
            is_called_a_plan(self.outline)
            and 2 * self._items[0].line > len(self.outline.lines)
            and all(map(_OF_A_SCHEDULE.match, texts))
            and counts_upwards(map(COUNTED.match, texts))
            and not _OF_THE_DESIGN.search(self._introduction())
        )

    def guesses(self) -> list[Note]:
        """Return a note on the first section, if only their place says that they are the work."""
        if self._has_boxes() or not self._are_a_small_part() or not self._follow_a_design():
            return []
        return [(self._items[0].line, "the tasks begin here: all above is taken as their design")]

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["id"] or self._sections[heading]["number"]

    @cached_property
    def _items(self) -> list[Item]:
        items = units.by_heading(self.outline, list(self._sections), whole_title=True)
        for item, heading in zip(items, self._sections, strict=True):
            has_own_state = item.boxes or item.slot
            if not has_own_state and self._is_done_by_other_headings(heading):
                item.state = "done"
        return items

    @cached_property
    def _subheadings(self) -> dict[Heading, list[Heading]]:
        """Return the headings that are right under each heading."""
        under: dict[Heading, list[Heading]] = {}
        for heading in self.outline.headings:
            if heading.path[1:]:
                under.setdefault(heading.path[-2], []).append(heading)
        return under

    @cached_property
    def _done_groups(self) -> set[Heading]:
        """Return the numbered headings around the sections that are marked as done."""
        groups = [each for each in all_numbered(self.outline) if each not in self._sections]
        items = units.by_heading(self.outline, groups)
        return {each for each, item in zip(groups, items, strict=True) if item.state == "done"}

    def _is_done_by_other_headings(self, heading: Heading) -> bool:
        """Return whether a phase around the section is done, or each numbered step in it is."""
        if not self._done_groups.isdisjoint(heading.path):
            return True
        steps = [each for each in self._subheadings.get(heading, ()) if STEP.match(each.text)]
        return {item.state for item in units.by_heading(self.outline, steps)} == {"done"}

    @cached_property
    def _stated(self) -> dict[int, tuple[str, ...]]:
        """Return what sections say they depend on, by their line.

        One that is unclear is left out, and so keeps its place in the file's order.
        """
        labels = list(map(self._label, self._sections))
        stated = {}
        for index, item in enumerate(self._items):
            field = self._dependency_field(item)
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

    def _dependency_field(self, item: Item) -> tuple[int, str] | None:
        field = units.field_of(self.outline, item, "depend")
        return field or units.field_of(self.outline, item, "blocked by")

    def unread_dependencies(self) -> list[tuple[int, str]]:
        """Return the line of each open section's dependencies that name no other sections."""
        unread = [
            self._dependency_field(item)
            for item in self._items
            if item.state != "done" and item.line not in self._stated
        ]
        why = "these dependencies are not understood, so the task waits for all above it"
        return [(line, why) for line, _ in filter(None, unread)]

    def items(self) -> list[Item]:
        for item, heading in zip(self._items, self._sections, strict=True):
            item.label = self._label(heading)
            item.after += self._stated.get(item.line, ())
        return sorted(self._items + self.held_boxes(self._items), key=lambda item: item.line)

    def arrange(self, items: list[Item]) -> str:
        return ordering.unless_stated(items, self._stated)


class Steps(Headed):
    """Reads the numbered headings inside phases, such as `2.1 Store the cart`, as the tasks.

    A phase that has none is one task.
    """

    unit = "subheading"

    @cached_property
    def _whole(self) -> Headed:
        """Return the reading in which each phase is one task."""
        return Headed(self.outline)

    def numbering(self) -> Numbering | None:
        whole = self._whole.numbering()
        return whole and Numbering("steps", whole.word)

    @property
    def _phases(self) -> dict[Heading, re.Match[str]]:
        return self._whole._sections

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        sections = {}
        for phase, found in self._phases.items():
            under = self._subheadings.get(phase, ())
            steps = {each: step for each in under if (step := STEP.match(each.text))}
            sections.update(steps or {phase: found})
        return sections

    @cached_property
    def _kind_of_section(self) -> str:
        return "task"

    def is_recognised(self) -> bool:
        """Return whether phases without boxes have steps, which are work and not topics."""
        if not self._phases or self._whole._kind_of_section in ("story", "task"):
            return False
        if any(not self._phases.keys().isdisjoint(box.headings) for box in self.outline.boxes):
            return False
        titles = [
            each["title"] for head, each in self._sections.items() if head not in self._phases
        ]
        if len(set(titles)) < max(len(titles), 2) or any(map(TOPIC.fullmatch, titles)):
            return False
        return self._whole.is_recognised()

    def doubt(self) -> str | None:
        """Return why the steps may not be all of the work, or may not show what is done."""
        for phase in self._phases:
            if phase in self._sections:
                continue
            for heading in self._subheadings[phase]:
                if heading not in self._sections and not TOPIC.search(heading.text):
                    return f"a phase has headings with and without numbers (line {heading.line})"
        return self._whole.doubt_about_the_rest()

    def _label(self, heading: Heading) -> str:
        """Return a step's number, after that of its phase if it has no dot."""
        if heading in self._phases:
            return self._whole._label(heading)
        number = self._sections[heading]["number"]
        if "." in number:
            return number
        return f"{self._label(heading.path[-2])}.{number}"


class Phased(Dialect):
    """Reads each box under phases, sprints or weeks as a task, in their order."""

    kind = "phased"

    def is_recognised(self) -> bool:
        in_turn = {each for each in self.outline.headings if IN_TURN.match(each.text)}
        phases = numbered_headings(self.outline).keys() or in_turn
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
