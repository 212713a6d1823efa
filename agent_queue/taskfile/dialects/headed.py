"""Reads stories or milestones as numbered headings. Their boxes or bullets are criteria."""

import re
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import dependencies, not_now, ordering, tables, units
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.headings import (
    COUNTED,
    IN_TURN,
    NUMBERED,
    STEP,
    all_numbered,
    numbered_headings,
    steps_by_parent,
    word_of,
)
from agent_queue.taskfile.outline import Box, Heading

_NO_STEP = re.compile(
    r"(?i)[pqv]|(?:prio|vers|wersj|release|e[xj]e?[ae]?mpl|beispiel|op[tcçz]|alternat|approach|variant"
    r"|chap|cap[ií]t|kapitel|se[ck]+[tcç]|appendix|ris[kcq]|riesgo|deci[sz]|adr|question|pregunta"
    r"|e?scenario|case|caso|rule|principle|level|layer|tier|table|figure|session|attempt"
    r"|верси|пример|вариант|глава|版本|示例|例|方案|选项|风险)\w*"
)
_ANY = re.compile("")
_A_PLAN = re.compile(r"(?i)plan|to-?do|task|roadmap")
_TOPIC = re.compile(
    r"(?i)(goals?|objectives?|overview|scope|context|background|deliverables|risks|notes"
    r"|(acceptance|success|exit) criteria)\W*"
)
_CRITERIA_LABEL = re.compile(
    r"(?i)\W*((acceptance|success|exit) criteria|done when|definition of done"
    r"|tests|testing|checks|verify|verification|validation)( checklist)?\W*"
)
_CHECKS = re.compile(
    r"(?:(?:manual|final) )?(?:(?:testing|test|qa|verification|validation) checklist"
    r"|verification|validation)"
)
_OF_THE_WORK = re.compile(
    r"(?i)\b(implementation|development|build|migration) (steps|phases|stages|milestones|plan)\b"
    r"|^[\W\d]*(phases|milestones|roadmap)\W*$"
)
_OF_TASKS = re.compile(r"(?i)^[\W\d]*(plan\b|(\w+ )?(tasks|to ?do|task (list|breakdown))\W*$)")
_PIECE_OF_WORK = re.compile(r"(?i)\W*(feature|fix|issue|bug|ticket) \d")
_OF_THE_PRODUCT = re.compile(
    r"(?i)\b((user|data|request) (flow|journey)|how (it|this) works|usage|walkthrough"
    r"|getting started|quick ?start)\b"
)


class Headed(Dialect):
    kind = "headings"
    unit = "section"
    why_no_task = "it is outside every story or milestone"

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

    def work_boxes(self) -> list[Box]:
        """Return the boxes of work. Beside sections that have none, a list of checks is no work."""
        boxes = super().work_boxes()
        if self._has_boxes():
            return boxes
        return [
            box
            for box in boxes
            if not any(not_now.names(_CHECKS, heading.text) for heading in box.headings)
        ]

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
        if doubt := self.doubt_about_the_rest():
            return doubt
        if self._has_boxes() or self._kind_of_section in ("story", "task"):
            return None
        if _OF_THE_PRODUCT.search(self._introduction()):
            line = next(iter(self._sections)).line
            return f"its numbered headings may describe the product, and not work (line {line})"
        return self._doubt_about_the_unit()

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
        outline = self.outline
        for heading in outline.headings:
            if not STEP.match(heading.text):
                continue
            if not self._sections.keys().isdisjoint(heading.path[:-1]):
                kind = self._kind_of_section
                return f"a task could be a {kind}, or a heading inside one (line {heading.line})"

        inside = sum(item.end - item.line + 1 for item in self._items)
        if 3 * inside < len(outline.lines) and not _OF_THE_WORK.search(self._introduction()):
            return "most of its text is outside its numbered headings"
        return None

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
    def _phases(self) -> dict[Heading, re.Match[str]]:
        return numbered_headings(self.outline)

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
        if any(word_of(found) in ("story", "task") for found in self._phases.values()):
            return False
        if any(not self._phases.keys().isdisjoint(box.headings) for box in self.outline.boxes):
            return False
        titles = [
            each["title"] for head, each in self._sections.items() if head not in self._phases
        ]
        if len(set(titles)) < max(len(titles), 2) or any(map(_TOPIC.fullmatch, titles)):
            return False
        return Headed(self.outline).is_recognised()

    def doubt(self) -> str | None:
        """Return why the steps may not be all of the work, or may not show what is done."""
        for phase in self._phases:
            if phase in self._sections:
                continue
            for heading in self._subheadings[phase]:
                if heading not in self._sections and not _TOPIC.search(heading.text):
                    return f"a phase has headings with and without numbers (line {heading.line})"
        return Headed(self.outline).doubt_about_the_rest()

    def _label(self, heading: Heading) -> str:
        """Return a step's number, after that of its phase if it has no dot."""
        if found := self._phases.get(heading):
            return found["id"] or found["number"]
        number = self._sections[heading]["number"]
        if "." in number:
            return number
        return f"{self._label(heading.path[-2])}.{number}"


class Listed(Headed):
    """Reads a plan without boxes or phases, whose work is one run of numbered headings.

    Any document may number its headings. So they must be like `Fix 2:`, or under one like `Tasks`.
    """

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        runs = [
            steps
            for around, steps in steps_by_parent(self.outline).items()
            if len(steps) > 1 and _are_work(around, steps)
        ]
        if len(runs) != 1:
            return {}
        return {each: step for each in runs[0] if (step := STEP.match(each.text))}

    @cached_property
    def _kind_of_section(self) -> str:
        return "task"

    def is_recognised(self) -> bool:
        return not self.outline.boxes and bool(self._sections)

    def doubt(self) -> str | None:
        """Return why the numbered headings may not be all of the work, or may not be work."""
        around = next(iter(self._sections)).path[:-1]
        for heading in self._subheadings[around[-1]] if around else ():
            if heading not in self._sections and not _TOPIC.search(heading.text):
                return f"its tasks have headings with and without numbers (line {heading.line})"
        return self.doubt_about_the_rest()

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["number"]


def _are_work(around: tuple[Heading, ...], steps: list[Heading]) -> bool:
    """Return whether these numbered headings, or the one that they are under, say they are work."""
    if any(_TOPIC.fullmatch(STEP.sub(r"\g<title>", each.text)) for each in steps):
        return False
    if all(_PIECE_OF_WORK.match(each.text) for each in steps):
        return True
    return any(_OF_TASKS.match(each.text) or _OF_THE_WORK.search(each.text) for each in around[-1:])


class Counted(Headed):
    """Reads headings that repeat one word and count upwards, such as `Etapa 1`, as the tasks.

    We do not know the word. So the file must be called a plan, have no boxes, and have one such run
    that fills a good part of it.
    """

    @cached_property
    def _sections(self) -> dict[Heading, re.Match[str]]:
        runs: dict[object, dict[Heading, re.Match[str]]] = {}
        for heading in self.outline.headings:
            found = COUNTED.match(heading.text)
            if heading.path and found and not _NO_STEP.fullmatch(found["word"]):
                runs.setdefault((heading.path[:-1], found["word"].lower()), {})[heading] = found
        counting = [run for run in runs.values() if _counts_upwards(run)]
        if len(counting) != 1:
            return {}
        return counting[0]

    @cached_property
    def _kind_of_section(self) -> str:
        return next(iter(self._sections.values()))["word"].lower()

    def is_recognised(self) -> bool:
        outline = self.outline
        is_a_plan = _A_PLAN.search(f"{PurePosixPath(outline.name).stem} {outline.title}")
        if outline.boxes or not is_a_plan or not self._sections:
            return False
        return 3 * sum(item.end - item.line + 1 for item in self._items) > len(outline.lines)

    def _label(self, heading: Heading) -> str:
        return self._sections[heading]["number"]


def _counts_upwards(run: dict[Heading, re.Match[str]]) -> bool:
    """Return whether three or more headings count from 0 or 1, and leave no number out."""
    numbers = [float(found["number"]) for found in run.values()]
    is_steady = all(0 < after - before <= 1 for before, after in pairwise(numbers))
    return len(numbers) > 2 and numbers[0] <= 1 and is_steady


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
