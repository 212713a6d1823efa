"""Changing boxes. Only what stands between the brackets changes: a file never passes through a renderer."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from agent_queue.core.model.source import Anchor, TaskFile
from agent_queue.core.tasklists.items import Item
from agent_queue.core.tasklists.matching import Finder, set_anchors
from agent_queue.taskfile import outline, reader
from agent_queue.taskfile.outline import BOX, split_lines

Change = tuple[Item, str, str]  # a box, its old mark and its new one


def _blank(text: str) -> str:
    """The same for every state of the boxes, so that one parse serves a whole run of ticks."""
    return re.sub(r"(?m)^([ \t>]*(?:[-*+]|\d+[.)])[ \t]+)\[[xX]\]", r"\1[ ]", text)


def _tasks(text: str, name: str, options: TaskFile) -> Finder:
    return _parsed(_blank(text), name, TaskFile(unit=options.unit, order=options.order))


@lru_cache(maxsize=4)
def _parsed(blank_text: str, name: str, options: TaskFile) -> Finder:
    return Finder(reader.read(blank_text, name, options).items)


@lru_cache(maxsize=4)
def _boxes(blank_text: str) -> tuple[list[Item], Finder]:
    items = []
    for box in outline.parse(blank_text, "the task file").boxes:
        context = (*(heading.text for heading in box.headings), box.parent.text if box.parent else "")
        body = "\n".join(box.body)
        items.append(Item(line=box.line, title=box.text, state="open", boxes={}, headers=context, description=body))
    set_anchors(items)
    return items, Finder(items)


def _mark(lines: list[str], number: int) -> re.Match[str]:
    match = BOX.match(lines[number - 1])
    assert match is not None
    return match


def _set_mark(lines: list[str], number: int, mark: str) -> None:
    match, line = _mark(lines, number), lines[number - 1]
    lines[number - 1] = line[: match.start("mark")] + mark + line[match.end("mark") :]


def locate(text: str, name: str, options: TaskFile, anchor: Anchor) -> Item | None:
    return _tasks(text, name, options).locate(anchor)


def tick(text: str, name: str, options: TaskFile, anchors: Sequence[Anchor]) -> tuple[str, list[bool]]:
    """The text with these items ticked, and whether each was found."""
    finder, lines = _tasks(text, name, options), split_lines(text)
    items = [finder.locate(anchor) for anchor in anchors]
    for anchor, item in zip(anchors, items, strict=True):
        for number, entry in item.boxes.items() if item else ():
            if entry in ("", *anchor.checklist) and _mark(lines, number)["mark"].strip().lower() != "x":
                _set_mark(lines, number, "x")
    return "".join(lines), [item is not None for item in items]


def untick(text: str, name: str, options: TaskFile, anchors: Sequence[Anchor]) -> str:
    finder, lines = _tasks(text, name, options), split_lines(text)
    for item in filter(None, map(finder.locate, anchors)):
        for number in item.boxes:
            if _mark(lines, number)["mark"].strip().lower() == "x":
                _set_mark(lines, number, " ")
    return "".join(lines)


def remove(text: str, name: str, options: TaskFile, anchor: Anchor) -> str | None:
    """The text without this item. None if it cannot be found, or if other open boxes would go with it."""
    item = locate(text, name, options, anchor)
    if item is None or (item.line == 1 and 1 not in item.boxes and text.lstrip("\ufeff").startswith("---")):
        return None  # the second is an item that is its whole file
    lines = split_lines(text)
    inner = [box.line for box in _boxes(_blank(text))[0] if item.line <= box.line <= item.end]
    if any(number not in item.boxes and _mark(lines, number)["mark"].lower() != "x" for number in inner):
        return None
    bom = "\ufeff" if item.line == 1 and text.startswith("\ufeff") else ""
    return bom + "".join(lines[: item.line - 1] + lines[item.end :])


def _changes(old: str, new: str) -> list[Change]:
    before, old_lines, new_lines = _boxes(_blank(old))[1], split_lines(old), split_lines(new)
    changes = []
    for box in _boxes(_blank(new))[0]:
        if (was := before.locate(box.anchor)) and old_lines[was.line - 1] != new_lines[box.line - 1]:
            old_mark, new_mark = _mark(old_lines, was.line)["mark"], _mark(new_lines, box.line)["mark"]
            if old_mark != new_mark:
                changes.append((box, old_mark, new_mark))
    return changes


def _reverted(text: str, changes: list[Change]) -> str:
    lines = split_lines(text)
    for box, old_mark, _ in changes:
        _set_mark(lines, box.line, old_mark)
    return "".join(lines)


def without_ticks(old: str, new: str) -> str:
    """The new text, with the marks that its boxes had in the old."""
    return _reverted(new, _changes(old, new))


def merge(base: str, ours: str, theirs: str, merge_text: Callable[[str, str, str], str | None]) -> str | None:
    """A three-way merge in which marks never conflict, though git would say so of neighbouring lines."""
    our_changes, their_changes = _changes(base, ours), _changes(base, theirs)
    merged = merge_text(base, _reverted(ours, our_changes), _reverted(theirs, their_changes))
    if merged is None:
        return None
    finder, lines = _boxes(_blank(merged))[1], split_lines(merged)
    for box, _, new_mark in our_changes + their_changes:
        if found := finder.locate(box.anchor):
            _set_mark(lines, found.line, new_mark)
    return "".join(lines)
