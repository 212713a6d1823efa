"""Holds what the dialects that number their boxes have in common."""

import re

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import ordering
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Box

_NUMBER = re.compile(
    r"(?:\*\*)?(?:T|Task )?(?P<label>\d{1,3}(?:\.\d{1,3}[a-z]?)*)"
    r"(?P<end>[.:)]?)(?P<star>\*(?!\*))?(?:\*\*)?:?\s"
)
_TESTS = re.compile(
    r"(?i)\S+ (?:(?:write|add|create) (?:\S+ ){0,3}tests?\b|(?:\S+ ){0,2}tests? for )"
)
_BUILDS = re.compile(r"(?i)\S+ \W*(?:implement|create|build|add|set ?up|integrate) ")
_DETAIL = re.compile(r"(?i)\s*[-*+] (?![*_]*(?:requirements?|validates|depend\w+)\b)")


def number_of(box: Box) -> str | None:
    """Return the number with which the box begins, such as "2.1", if it is numbered."""
    found = _NUMBER.match(box.text)
    # "3 retries at most" begins with a number, and is not numbered.
    if found and (found["end"] or "." in found["label"] or "T" in found[0]):
        return found["label"]
    return None


class Numbered(Dialect):
    def read(self, box: Box, text: str | None = None) -> Item:
        """Return the box as a task, labelled by its number. A starred number is optional."""
        item = item_from(box, text)
        item.label = number_of(box)
        found = _NUMBER.match(box.text)
        if found and found["star"]:
            item.make_optional()
        return item

    def items(self) -> list[Item]:
        self._nest_by_number()
        if self.unit == "leaf":
            self._free_parents_with_work()
        items = super().items()
        _settle_groups(items)
        return items

    def arrange(self, items: list[Item]) -> str:
        return ordering.sequential(items)

    def _nest_by_number(self) -> None:
        """Make box 2.1 a child of box 2 or 2.0, whether or not it is indented.

        A box in another section is no child, since some lists count their steps from 2.0.
        """
        seen: dict[str, Box] = {}
        for box in self.outline.boxes:
            if number := (number_of(box) or "").removesuffix(".0"):
                parent = seen.get(number.rpartition(".")[0])
                if parent and box.headings[: len(parent.headings)] == parent.headings:
                    box.parent = box.parent or parent
                seen[number] = box

    def _free_parents_with_work(self) -> None:
        """Make a parent a task, which its children follow, if they would not do its work."""
        children: dict[Box, list[Box]] = {}
        for box in self.outline.boxes:
            if box.parent and number_of(box):
                children.setdefault(box.parent, []).append(box)
        for parent, boxes in children.items():
            if _has_work_of_its_own(parent, boxes):
                for box in boxes:
                    box.parent = parent.parent


def _has_work_of_its_own(parent: Box, children: list[Box]) -> bool:
    """Return whether the parent has steps of its own, or builds what its children only test."""
    if parent.starred:
        return False
    if any(map(_DETAIL.match, parent.body)):
        return True
    if re.search(r"(?i)\btest(?:s|ing)?\b", parent.text):
        return False
    only_tested = all(box.starred or _TESTS.match(box.text) for box in children)
    return only_tested and bool(_BUILDS.match(parent.text))


def _settle_groups(items: list[Item]) -> None:
    """Make each parent done if its required children are, and optional if none is required.

    Here a parent is only a heading for its children, and never work of its own.
    """
    children: dict[int | None, list[Item]] = {}
    for index, item in reversed(list(enumerate(items))):
        required = [child.state for child in children.get(index, ()) if not child.optional]
        if index in children and not required:
            item.make_optional()
        elif item.state == "open" and set(required) == {"done"}:
            item.state = "done"
        children.setdefault(item.parent, []).append(item)
