"""Changing boxes and statuses. Only the mark itself changes: a file never passes through a renderer."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from agent_queue.core.model.source import Anchor, TaskFile
from agent_queue.core.tasklists.items import Item, Slot
from agent_queue.core.tasklists.matching import Finder, has_no_tick, set_anchors
from agent_queue.taskfile import json_lists, json_spans, outline, reader, slots, statuses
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
        context = (
            *(heading.text for heading in box.headings),
            box.parent.text if box.parent else "",
        )
        body = "\n".join(box.body)
        items.append(
            Item(
                line=box.line,
                title=box.text,
                state="open",
                boxes={},
                headers=context,
                description=body,
            )
        )
    set_anchors(items)
    return items, Finder(items)


def _mark(lines: list[str], number: int) -> re.Match[str]:
    match = BOX.match(lines[number - 1])
    assert match is not None
    return match


def _set_mark(lines: list[str], number: int, mark: str) -> None:
    match, line = _mark(lines, number), lines[number - 1]
    lines[number - 1] = line[: match.start("mark")] + mark + line[match.end("mark") :]


def _says_done(text: str, slot: Slot) -> bool:
    return statuses.is_done(text[slot.start : slot.end])


def locate(text: str, name: str, options: TaskFile, anchor: Anchor) -> Item | None:
    return _tasks(text, name, options).locate(anchor)


def tick(
    text: str, name: str, options: TaskFile, anchors: Sequence[Anchor]
) -> tuple[str, list[bool]]:
    """The text with these items ticked, and whether each was found."""
    items = list(map(_tasks(text, name, options).locate, anchors))
    # Statuses first, while their offsets hold: a tick makes `[]` longer.
    done = [
        (item.slot, item.slot.done)
        for item in items
        if item and item.slot and not _says_done(text, item.slot)
    ]
    lines = split_lines(slots.written(text, done))
    for anchor, item in zip(anchors, items, strict=True):
        for number, entry in item.boxes.items() if item else ():
            if (
                entry in ("", *anchor.checklist)
                and _mark(lines, number)["mark"].strip().lower() != "x"
            ):
                _set_mark(lines, number, "x")
    found = [
        item is not None or has_no_tick(anchor) for anchor, item in zip(anchors, items, strict=True)
    ]
    return "".join(lines), found


def untick(text: str, name: str, options: TaskFile, anchors: Sequence[Anchor]) -> str:
    items = list(filter(None, map(_tasks(text, name, options).locate, anchors)))
    undone = [
        (item.slot, item.slot.undone) for item in items if item.slot and _says_done(text, item.slot)
    ]
    lines = split_lines(slots.written(text, undone))
    for item in items:
        for number in item.boxes:
            if _mark(lines, number)["mark"].strip().lower() == "x":
                _set_mark(lines, number, " ")
    return "".join(lines)


def remove(text: str, name: str, options: TaskFile, anchor: Anchor) -> str | None:
    """The text without this item. None if it cannot be found, or if other open boxes would go with it or need it."""
    item = locate(text, name, options, anchor)
    if item is None or (
        item.line == 1 and 1 not in item.boxes and text.lstrip("\ufeff").startswith("---")
    ):
        return None  # the second is an item that is its whole file
    if (item.span or item.line not in item.boxes) and _is_needed(
        item, reader.read(text, name, options).items
    ):
        return None
    if item.span:
        return json_spans.without(text, *item.span)
    lines = split_lines(text)
    inner = [box.line for box in _boxes(_blank(text))[0] if item.line <= box.line <= item.end]
    if any(
        number not in item.boxes and _mark(lines, number)["mark"].lower() != "x" for number in inner
    ):
        return None
    bom = "\ufeff" if item.line == 1 and text.startswith("\ufeff") else ""
    return bom + "".join(lines[: item.line - 1] + lines[item.end :])


def _is_needed(item: Item, items: Sequence[Item]) -> bool:
    unfinished = [other for other in items if other.state != "done"]
    children = (
        other
        for other in unfinished
        if other.parent is not None and items[other.parent].anchor == item.anchor
    )
    return any(item.label in other.after for other in unfinished) or any(children)


def _changes(old: str, new: str) -> list[Change]:
    if json_lists.is_json(new, ""):
        return []
    before, old_lines, new_lines = _boxes(_blank(old))[1], split_lines(old), split_lines(new)
    changes = []
    for box in _boxes(_blank(new))[0]:
        if (was := before.locate(box.anchor)) and old_lines[was.line - 1] != new_lines[
            box.line - 1
        ]:
            old_mark, new_mark = (
                _mark(old_lines, was.line)["mark"],
                _mark(new_lines, box.line)["mark"],
            )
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
    return slots.split(old, _reverted(new, _changes(old, new)))[0]


def merge(
    base: str, ours: str, theirs: str, merge_text: Callable[[str, str, str], str | None]
) -> str | None:
    """A three-way merge in which marks never conflict, though git would say so of neighbouring lines."""
    (ours, our_statuses), (theirs, their_statuses) = (
        slots.split(base, ours),
        slots.split(base, theirs),
    )
    our_changes, their_changes = _changes(base, ours), _changes(base, theirs)
    merged = merge_text(base, _reverted(ours, our_changes), _reverted(theirs, their_changes))
    if merged is None:
        return None
    finder, lines = _boxes(_blank(merged))[1], split_lines(merged)
    for box, _, new_mark in our_changes + their_changes:
        if found := finder.locate(box.anchor):
            _set_mark(lines, found.line, new_mark)
    return slots.applied("".join(lines), our_statuses + their_statuses)
