"""Changes boxes and statuses.

Only the mark itself changes: a file never passes through a renderer.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from agent_queue.core.model.source import Anchor, TaskFile
from agent_queue.core.tasklists.items import Item, Slot
from agent_queue.core.tasklists.matching import Finder, has_no_tick, set_anchors
from agent_queue.taskfile import json_lists, json_spans, outline, reader, slots, statuses
from agent_queue.taskfile.outline import BOX, HEADING_BOX, Box, mark_of, plain_mark, split_lines


class Change(NamedTuple):
    box: Item
    old_mark: str
    new_mark: str


def _blank(text: str) -> str:
    """Return the text with no box ticked, so that one parse serves a whole run of ticks."""
    return re.sub(r"(?m)^([ \t>]*(?:[-*+]|\d+[.)])[ \t]+)\[[xX]\]", r"\1[ ]", text)


def _tasks(text: str, name: str, options: TaskFile) -> Finder:
    """Return a finder of the text's tasks, from a parse that is cached across ticks."""
    return _parsed(_blank(text), name, options.how_to_read())


@lru_cache(maxsize=4)
def _parsed(blank_text: str, name: str, options: TaskFile) -> Finder:
    return Finder(reader.read(blank_text, name, options).items)


@lru_cache(maxsize=4)
def _boxes(blank_text: str) -> tuple[list[Item], Finder]:
    """Return every box as an item, whether or not it is a task, and a finder of those items."""
    items = []
    parsed = outline.parse(blank_text, "the task file")
    in_headings = [
        Box(each.line, "", each.text, False, indent=0, end=each.line, headings=each.path[:-1])
        for each in parsed.headings
        if each.mark is not None
    ]
    for box in parsed.boxes + in_headings:
        headers = [heading.text for heading in box.headings]
        parent = box.parent.text if box.parent else ""
        item = Item(
            line=box.line,
            title=box.text,
            state="open",
            boxes={},
            headers=(*headers, parent),
            description="\n".join(box.body),
        )
        items.append(item)
    set_anchors(items)
    return items, Finder(items)


def _mark(lines: list[str], number: int) -> re.Match[str]:
    """Return the match of the box on this line, which is counted from 1 and must have one."""
    match = BOX.match(lines[number - 1]) or HEADING_BOX.match(lines[number - 1])
    assert match is not None
    return match


def _set_mark(lines: list[str], number: int, mark: str) -> None:
    """Write a mark into the box on this line, or the sign for it if the box is a sign."""
    box = _mark(lines, number)
    if not box["bracket"]:
        mark = "☑" if mark.strip().lower() == "x" else "☐"
    start, end = box.span("mark")
    line = lines[number - 1]
    lines[number - 1] = line[:start] + mark + line[end:]


def _is_ticked(lines: list[str], number: int) -> bool:
    return plain_mark(_mark(lines, number)).lower() == "x"


def _says_done(text: str, slot: Slot) -> bool:
    return statuses.is_done(text[slot.start : slot.end])


def locate(text: str, name: str, options: TaskFile, anchor: Anchor) -> Item | None:
    """Return the item that the anchor names, if the text still has it."""
    return _tasks(text, name, options).locate(anchor)


def tick(
    text: str, name: str, options: TaskFile, anchors: Sequence[Anchor]
) -> tuple[str, list[bool]]:
    """Return the text with these items ticked, and whether each was found."""
    items = list(map(_tasks(text, name, options).locate, anchors))
    # Statuses first, while their offsets hold: a tick makes `[]` longer.
    done = [
        (item.slot, item.slot.done)
        for item in items
        if item and item.slot and not _says_done(text, item.slot)
    ]
    lines = split_lines(slots.written(text, done))

    found = []
    for anchor, item in zip(anchors, items, strict=True):
        found.append(item is not None or has_no_tick(anchor))
        if item is None:
            continue
        for number, entry in item.boxes.items():
            if entry in ("", *anchor.checklist) and not _is_ticked(lines, number):
                _set_mark(lines, number, "x")
    return "".join(lines), found


def untick(text: str, name: str, options: TaskFile, anchors: Sequence[Anchor]) -> str:
    """Return the text with the boxes and statuses of these items open again."""
    items = list(filter(None, map(_tasks(text, name, options).locate, anchors)))
    undone = [
        (item.slot, item.slot.undone) for item in items if item.slot and _says_done(text, item.slot)
    ]
    undone += [(Slot(*slot.only_if_done, "", ""), "") for slot, _ in undone if slot.only_if_done]
    lines = split_lines(slots.written(text, undone))
    for item in items:
        for number in item.boxes:
            if _is_ticked(lines, number):
                _set_mark(lines, number, " ")
    return "".join(lines)


def remove(text: str, name: str, options: TaskFile, anchor: Anchor) -> str | None:
    """Return the text without this item.

    Return None if it cannot be found, or if other open boxes would go with it or need it.
    """
    item = locate(text, name, options, anchor)
    if item is None:
        return None
    has_own_box = item.line in item.boxes
    is_whole_file = item.line == 1 and not has_own_box and text.lstrip("\ufeff").startswith("---")
    if is_whole_file:
        return None
    if (item.span or not has_own_box) and _is_needed(item, reader.read(text, name, options).items):
        return None
    if item.span:
        return json_spans.without(text, *item.span)

    lines = split_lines(text)
    boxes, _ = _boxes(_blank(text))
    for box in boxes:
        is_anothers = item.line <= box.line <= item.end and box.line not in item.boxes
        if is_anothers and not _is_ticked(lines, box.line):
            return None

    rest = "".join(lines[: item.line - 1] + lines[item.end :])
    if item.line == 1 and text.startswith("\ufeff"):
        return "\ufeff" + rest
    return rest


def _is_needed(item: Item, items: Sequence[Item]) -> bool:
    """Return whether an unfinished item depends on this one, or is its child."""
    for other in items:
        if other.state == "done":
            continue
        is_child = other.parent is not None and items[other.parent].anchor == item.anchor
        if is_child or item.label in other.after:
            return True
    return False


def _changes(old: str, new: str) -> list[Change]:
    """Return the boxes of the new text that had another mark in the old."""
    if json_lists.is_json(new, ""):
        return []
    _, old_finder = _boxes(_blank(old))
    new_boxes, _ = _boxes(_blank(new))
    old_lines = split_lines(old)
    new_lines = split_lines(new)

    changes = []
    for box in new_boxes:
        was = old_finder.locate(box.anchor)
        if not was or old_lines[was.line - 1] == new_lines[box.line - 1]:
            continue
        old_mark = mark_of(_mark(old_lines, was.line))
        new_mark = mark_of(_mark(new_lines, box.line))
        if old_mark != new_mark:
            changes.append(Change(box, old_mark, new_mark))
    return changes


def _reverted(text: str, changes: list[Change]) -> str:
    """Return the text with each changed box back at its old mark."""
    lines = split_lines(text)
    for box, old_mark, _ in changes:
        _set_mark(lines, box.line, old_mark)
    return "".join(lines)


def without_ticks(old: str, new: str) -> str:
    """Return the new text, with the marks and statuses that it had in the old."""
    text, _ = slots.split(old, _reverted(new, _changes(old, new)))
    return text


def merge(
    base: str, ours: str, theirs: str, merge_text: Callable[[str, str, str], str | None]
) -> str | None:
    """Return a three-way merge of a task list, or None if its wording conflicts.

    Marks and statuses are taken out first and put back afterwards. So they never conflict, though
    git would say so of neighbouring lines.
    """
    ours, our_statuses = slots.split(base, ours)
    theirs, their_statuses = slots.split(base, theirs)
    our_changes = _changes(base, ours)
    their_changes = _changes(base, theirs)
    merged = merge_text(base, _reverted(ours, our_changes), _reverted(theirs, their_changes))
    if merged is None:
        return None

    _, finder = _boxes(_blank(merged))
    lines = split_lines(merged)
    for box, _, new_mark in our_changes + their_changes:
        if found := finder.locate(box.anchor):
            _set_mark(lines, found.line, new_mark)
    return slots.applied("".join(lines), our_statuses + their_statuses)
