"""Divides a file into tasks: each box, each top box with its checklist, or each section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from textwrap import dedent

from agent_queue.core.tasklists.items import Item
from agent_queue.core.text import digest
from agent_queue.taskfile import not_now, statuses
from agent_queue.taskfile.annotations import item_from, state_of, take_marks
from agent_queue.taskfile.outline import BARE_STATUS, FIELD, Box, Heading, Outline

ReadBox = Callable[[Box], Item]

DONE_HEADING = re.compile(
    rf"\s*(?:[{statuses.DONE_SIGNS}]\ufe0f?(?:\s*\**(?i:{statuses.DONE_WORD})\b\**)?|\[[xX]\]"
    rf"|[(\[](?i:{statuses.DONE_WORD})\b[^)\]]*[)\]]"
    rf"|(?:[-–—]\s|(?<![-–—])(?:-{{3,}}+|——)\s?)(?i:{statuses.DONE_WORD})$|\b(?:DONE|COMPLETED?)$)"
)
_STOPPED_HEADING = re.compile(
    r"(?i)(?:[(\[❌⛔🚫]|\s[-–—])\W{0,3}(?P<status>skipped|cancell?ed|dropped|blocked|on hold)\W*$"
)


def by_box(
    outline: Outline, read: ReadBox, is_task: Callable[[Box], bool], nested: bool
) -> list[Item]:
    """Return an item for each box that is a task.

    With `nested`, a task under a task is its child. Any other box under a task is part of its
    checklist.
    """
    items: list[Item] = []
    owners: dict[Box | None, int | None] = {None: None}
    checklists: dict[int, list[Box]] = {}
    for box in outline.boxes:
        owner = owners.get(box.parent)
        owners[box] = owner
        if is_task(box) and (nested or owner is None):
            owners[box] = len(items)
            items.append(read(box))
            items[-1].parent = owner
        elif owner is not None:
            checklists.setdefault(owner, []).append(box)
    for index, boxes in checklists.items():
        add_checklist(items[index], boxes)
    return items


def by_section(outline: Outline, read: ReadBox) -> list[Item]:
    """Return an item for each heading that has boxes of its own, and each top box under none."""
    sections: dict[Heading | Box, list[Box]] = {}
    for box in outline.boxes:
        head = box.headings[-1] if box.headings else _top_box(box)
        sections.setdefault(head, []).append(box)

    items = []
    for head, boxes in sections.items():
        if isinstance(head, Box):
            items.append(add_checklist(read(head), boxes[1:]))
        else:
            items.append(_section(outline, head, lambda _: True))
    return items


def by_heading(
    outline: Outline, headings: Sequence[Heading], whole_title: bool = False
) -> list[Item]:
    """Return an item for each of these headings, with all that is under it, boxes or not."""
    chosen = set(headings)
    items = [_section(outline, heading, chosen.__contains__, whole_title) for heading in headings]
    for item in items:
        _take_status(outline, item)
        title = DONE_HEADING.sub("", item.title).strip()
        if title != item.title:
            item.title = title
            item.state = "done"
        elif stopped := _STOPPED_HEADING.search(title):
            statuses.apply(item, stopped["status"])
        not_now.hold(item, [item.title])
    return items


def _take_status(outline: Outline, item: Item) -> None:
    """Set a section's state from its `Status:` line, and leave that out of its description."""
    bare = _bare_status(outline, item)
    field = field_of(outline, item, "status") or bare
    if field is None:
        return
    line, value = field
    # Other fields may share its line.
    status = re.split(r"\s[|·]\s", value)[0].strip("*_` ")
    if field is bare and status.count("**") % 2:
        status = value
    line_end = outline.starts[line - 1] + len(outline.lines[line - 1].rstrip())
    start = line_end - len(value) + value.index(status)
    statuses.apply(item, status)
    item.slot = statuses.slot(start, status)
    if field is bare:  # Without a sign, the line would no longer be a status.
        item.slot = item.slot._replace(done="✅ Done", undone="⬜ Todo")

    summary = item.description.removesuffix(_text(outline, item))
    item.description = (summary + _text(outline, item, without=line)).strip()


def _bare_status(outline: Outline, item: Item) -> tuple[int, str] | None:
    """Return the line and text of a status that stands alone, such as `✅ Done`.

    If there are several, they are the labels of lists.
    """
    found = []
    for line in range(item.line + 1, item.end + 1):
        if line not in outline.in_paragraphs or outline.enclosing(line)[-1].line != item.line:
            continue
        if status := BARE_STATUS.fullmatch(outline.lines[line - 1].rstrip()):
            found.append((line, status["value"]))
    if len(found) != 1:
        return None
    return found[0]


def field_of(outline: Outline, item: Item, name: str) -> tuple[int, str] | None:
    """Return the line and value of a section's field, such as `**Status:** open`.

    It must stand above the first subheading, and its name must begin with `name`.
    """
    for line in range(item.line + 1, item.end + 1):
        if line not in outline.in_paragraphs:
            continue
        found = FIELD.match(outline.lines[line - 1].rstrip())
        if not found or not found["name"].lower().startswith(name):
            continue
        if outline.enclosing(line)[-1].line != item.line:
            continue
        if not found["value"]:
            return None
        return line, found["value"]
    return None


def _section(
    outline: Outline, head: Heading, ends_it: Callable[[Heading], bool], whole_title: bool = False
) -> Item:
    """Return a heading as a task.

    Its boxes are its checklist, unless a subheading puts them off.
    """
    stop = _line_after(outline, head, ends_it)
    start = bisect_left(outline.boxes, head.line, key=lambda box: box.line)
    end = bisect_left(outline.boxes, stop, key=lambda box: box.line)
    boxes = []
    for box in outline.boxes[start:end]:
        subheadings = box.headings[len(head.path) :]
        if not not_now.is_said_by(heading.text for heading in subheadings):
            boxes.append(box)

    title = head.text
    if whole_title:  # In "Stage 1 — Storage" the dash does not end the title.
        title = re.sub(r"(?<= )(—|--)(?= )", r"\\\1", title)
    as_box = Box(
        head.line,
        head.mark or "",
        title,
        starred=False,
        indent=0,
        end=stop - 1,
        headings=head.path[:-1],
    )
    item = item_from(as_box)
    if head.mark is None:
        item.boxes = {}
    item.description = f"{item.description}\n{_text(outline, item)}".strip()
    add_checklist(item, boxes, describe=False)
    if head.mark is not None:
        return item
    return state_from_checklist(item, boxes)


def _line_after(outline: Outline, head: Heading, ends_it: Callable[[Heading], bool]) -> int:
    """Return the first line past a section, which a subheading ends too if `ends_it` says so."""
    first = bisect_right(outline.headings, head.line, key=lambda heading: heading.line)
    for index in range(first, len(outline.headings)):
        heading = outline.headings[index]
        if heading.level <= head.level or ends_it(heading):
            return heading.line
    return len(outline.lines) + 1


def _text(outline: Outline, item: Item, without: int = 0) -> str:
    """Return a section as it is written, so that each step stays with its own text.

    The line numbered `without` is left out.
    """
    lines = [
        outline.lines[line - 1].rstrip()
        for line in range(item.line + 1, item.end + 1)
        if line != without
    ]
    return re.sub(r"\A[=-]+\n|\n-{3,}\Z", "", "\n".join(lines).strip()).strip()


def _top_box(box: Box) -> Box:
    while box.parent:
        box = box.parent
    return box


def add_checklist(item: Item, boxes: Sequence[Box], describe: bool = True) -> Item:
    """Have these boxes ticked with the item, unless they are optional or held, and return it.

    With `describe`, they are added to its description.
    """
    lines = []
    for box in boxes:
        star = "*" if box.starred else ""
        lines.append(f"{' ' * box.indent}- [{box.mark or ' '}]{star} {box.text}")
        lines += box.body
        item.end = max(item.end, box.end)
        take_marks(item, box)
        if not box.starred and state_of(box) != "held":
            item.boxes[box.line] = digest(box.text.split())
    if describe:
        checklist = dedent("\n".join(lines))
        item.description = f"{item.description}\n{checklist}".strip()
    return item


def state_from_checklist(item: Item, boxes: Sequence[Box]) -> Item:
    """Give an item that has no box of its own the state of its required boxes, and return it."""
    states = {state_of(box) for box in boxes if not box.starred}
    if states == {"done"}:
        item.state = "done"
    elif "held" in states:
        item.state = "held"
        item.held_because = "one of its boxes has a mark that tools read differently"
    return item
