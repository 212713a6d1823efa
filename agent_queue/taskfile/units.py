"""What one task is: each box, each top box with its checklist, or each section."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from textwrap import dedent

from agent_queue.core.tasklists.items import Item
from agent_queue.core.text import digest
from agent_queue.taskfile import not_now, statuses
from agent_queue.taskfile.annotations import item_from, state_of, take_marks
from agent_queue.taskfile.outline import FIELD, Box, Heading, Outline

ReadBox = Callable[[Box], Item]

_DONE_HEADING = re.compile(
    rf"\s*(?:[{statuses.DONE_SIGNS}]\ufe0f?(?:\s*\**(?i:{statuses.DONE_WORD})\b\**)?|\[[xX]\]"
    rf"|[(\[](?i:{statuses.DONE_WORD})\b[^)\]]*[)\]]"
    rf"|[-–—]\s(?i:{statuses.DONE_WORD})$|\b(?:DONE|COMPLETED?)$)"
)


def by_box(
    outline: Outline, read: ReadBox, is_task: Callable[[Box], bool], nested: bool
) -> list[Item]:
    """With `nested`, a task under a task is its child. Any other box under a task is part of its checklist."""
    items: list[Item] = []
    owners: dict[Box | None, int | None] = {None: None}
    checklists: dict[int, list[Box]] = {}
    for box in outline.boxes:
        owner = owners[box] = owners.get(box.parent)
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
    """Each heading that has boxes of its own. A box that is under none is a task by itself."""
    sections: dict[Heading | Box, list[Box]] = {}
    for box in outline.boxes:
        sections.setdefault(
            box.headings[-1] if box.headings else list(_ancestry(box))[-1], []
        ).append(box)
    return [
        add_checklist(read(head), boxes[1:])
        if isinstance(head, Box)
        else _section(outline, head, lambda _: True)
        for head, boxes in sections.items()
    ]


def by_heading(
    outline: Outline, headings: Sequence[Heading], whole_title: bool = False
) -> list[Item]:
    """Each of these headings with all that is under it, boxes or not."""
    chosen = set(headings)
    items = [_section(outline, heading, chosen.__contains__, whole_title) for heading in headings]
    for item in items:
        if field := field_of(outline, item, "status"):
            line, value = field
            status = re.split(r"\s[|·]\s", value)[0].strip(
                "*_` "
            )  # other fields may share its line
            start = (
                outline.starts[line - 1]
                + len(outline.lines[line - 1].rstrip())
                - len(value)
                + value.index(status)
            )
            statuses.apply(item, status)
            item.slot = statuses.slot(start, status)
            summary = item.description.removesuffix(_text(outline, item))
            item.description = (summary + _text(outline, item, without=line)).strip()
        if (title := _DONE_HEADING.sub("", item.title).strip()) != item.title:
            item.title, item.state = title, "done"
        not_now.hold(item, [item.title])
    return items


def field_of(outline: Outline, item: Item, name: str) -> tuple[int, str] | None:
    """The line and value of a field such as `**Status:** open`, above the section's first subheading."""
    for line in range(item.line + 1, item.end + 1):
        found = (
            FIELD.match(outline.lines[line - 1].rstrip()) if line in outline.in_paragraphs else None
        )
        if (
            found
            and found["name"].lower().startswith(name)
            and outline.enclosing(line)[-1].line == item.line
        ):
            return (line, found["value"]) if found["value"] else None
    return None


def _section(
    outline: Outline, head: Heading, ends_it: Callable[[Heading], bool], whole_title: bool = False
) -> Item:
    first = bisect_right(outline.headings, head.line, key=lambda heading: heading.line)
    later = (outline.headings[index] for index in range(first, len(outline.headings)))
    stop = next(
        (each.line for each in later if each.level <= head.level or ends_it(each)),
        len(outline.lines) + 1,
    )
    start, end = (
        bisect_left(outline.boxes, line, key=lambda box: box.line) for line in (head.line, stop)
    )
    boxes = [
        box
        for box in outline.boxes[start:end]
        if not not_now.is_said_by(heading.text for heading in box.headings[len(head.path) :])
    ]
    # In "Stage 1 — Storage" the dash does not end the title.
    title = re.sub(r"(?<= )(—|--)(?= )", r"\\\1", head.text) if whole_title else head.text
    item = item_from(Box(head.line, "", title, False, 0, stop - 1, headings=head.path[:-1]))
    item.boxes = {}
    item.description = f"{item.description}\n{_text(outline, item)}".strip()
    return state_from_checklist(add_checklist(item, boxes, describe=False), boxes)


def _text(outline: Outline, item: Item, without: int = 0) -> str:
    """A section as it is written, so that each step stays with its own text."""
    lines = [
        outline.lines[line - 1].rstrip()
        for line in range(item.line + 1, item.end + 1)
        if line != without
    ]
    return re.sub(r"\A[=-]+\n|\n-{3,}\Z", "", "\n".join(lines).strip()).strip()


def _ancestry(box: Box | None) -> Iterator[Box]:
    while box:
        yield box
        box = box.parent


def add_checklist(item: Item, boxes: Sequence[Box], describe: bool = True) -> Item:
    lines = []
    for box in boxes:
        lines += [
            f"{' ' * box.indent}- [{box.mark or ' '}]{'*' * box.starred} {box.text}",
            *box.body,
        ]
        item.end = max(item.end, box.end)
        take_marks(item, box)
        if not box.starred and state_of(box) != "held":
            item.boxes[box.line] = digest(box.text.split())
    if describe:
        item.description = f"{item.description}\n{dedent(chr(10).join(lines))}".strip()
    return item


def state_from_checklist(item: Item, boxes: Sequence[Box]) -> Item:
    """For an item that has no box of its own."""
    states = {state_of(box) for box in boxes if not box.starred}
    if states == {"done"}:
        item.state = "done"
    elif "held" in states:
        item.state, item.held_because = (
            "held",
            "one of its boxes has a mark that tools read differently",
        )
    return item
