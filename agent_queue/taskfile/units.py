"""What one task is: each box, each top box with its checklist, or each section."""

from collections.abc import Callable, Iterator, Sequence
from textwrap import dedent

from agent_queue.core.tasklists.items import Item
from agent_queue.core.text import digest
from agent_queue.taskfile.annotations import item_from, state_of
from agent_queue.taskfile.outline import Box, Heading, Outline

ReadBox = Callable[[Box], Item]


def by_box(outline: Outline, read: ReadBox, is_task: Callable[[Box], bool], nested: bool) -> list[Item]:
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


def by_section(outline: Outline, read: ReadBox, is_section: Callable[[Heading], bool], keep_loose: bool) -> list[Item]:
    """With `keep_loose`, a box that is in no section is a task by itself."""
    sections: dict[Heading | Box, list[Box]] = {}
    for box in outline.boxes:
        heading = next(filter(is_section, reversed(box.headings)), None)
        if heading or keep_loose:
            sections.setdefault(heading or list(_ancestry(box))[-1], []).append(box)
    items = []
    for head, boxes in sections.items():
        if isinstance(head, Box):
            items.append(add_checklist(read(head), boxes[1:]))
            continue
        enclosing = boxes[0].headings[: boxes[0].headings.index(head)]
        item = item_from(Box(head.line, "", head.text, False, 0, head.line, headings=enclosing, body=head.prose))
        item.boxes = {}
        items.append(state_from_checklist(add_checklist(item, boxes), boxes))
    return items


def _ancestry(box: Box | None) -> Iterator[Box]:
    while box:
        yield box
        box = box.parent


def add_checklist(item: Item, boxes: Sequence[Box], describe: bool = True) -> Item:
    lines = []
    for box in boxes:
        lines += [f"{' ' * box.indent}- [{box.mark or ' '}]{'*' * box.starred} {box.text}", *box.body]
        item.end = max(item.end, box.end)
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
        item.state, item.held_because = "held", "one of its boxes has a mark that tools read differently"
    return item
