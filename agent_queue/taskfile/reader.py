"""From a file's text to its items."""

from typing import Any

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import TaskFile
from agent_queue.core.tasklists.items import Document, Item
from agent_queue.core.tasklists.matching import set_anchors
from agent_queue.taskfile import json_lists, not_now, ordering, outline, tables, units
from agent_queue.taskfile.dialects import (
    ai_dev_tasks,
    backlog_md,
    headed,
    kiro,
    obsidian,
    openspec,
    ralph,
    spec_kit,
    task_table,
)
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Outline

# The surest signs come first.
DIALECTS = (
    backlog_md.BacklogMd,
    spec_kit.SpecKit,
    ralph.RalphSections,
    ai_dev_tasks.AiDevTasks,
    kiro.Kiro,
    openspec.OpenSpec,
    obsidian.Obsidian,
    task_table.TaskTable,
    headed.Headed,
    ralph.Ralph,
    headed.Phased,
    Dialect,
)
_BOXES_ALONE = (ralph.Ralph, headed.Phased, Dialect)
_ORDERS = {"parallel": ordering.parallel, "sequential": ordering.sequential}


def read(text: str, name: str, options: TaskFile) -> Document:
    document = (
        _json(text, name, options)
        if json_lists.is_json(text, name)
        else _markdown(text, name, options)
    )
    set_anchors(document.items)
    return document


def _json(text: str, name: str, options: TaskFile) -> Document:
    document = json_lists.read(text, name)
    not_now.keep_what_is_needed(document.items, [False] * len(document.items))
    _pass_down_holds(document.items)
    if options.order:
        document.order = _ORDERS[options.order](document.items)
    return document


def _markdown(text: str, name: str, options: TaskFile) -> Document:
    parsed = outline.parse(text, name)
    is_ours = parsed.front_matter.get("kind") == "agent-queue"
    kinds = (Dialect,) if is_ours else DIALECTS
    dialect = next(each for kind in kinds if (each := kind(parsed)).is_recognised())
    unit = options.unit or _chosen(parsed, "unit", ("leaf", "top", "section"))
    order = options.order or _chosen(parsed, "order", tuple(_ORDERS))
    items = _overridden(dialect, unit) if unit and unit != dialect.unit else dialect.items()
    if unit and not items:
        items = _overridden(Dialect(parsed), unit)
    if not is_ours:
        _hold_what_is_not_for_now(items)
    _pass_down_holds(items)
    skipped = parsed.hidden + _not_tasks(dialect, items)
    doubt = None if unit or is_ours else dialect.doubt()
    if not is_ours and type(dialect) in _BOXES_ALONE:
        passed_over = _passed_over(parsed)
        skipped += passed_over
        open_sections = {item.headers for item in items if item.state != "done"}
        sections = {item.headers for item in items} if open_sections else open_sections
        if not unit and items and len(passed_over) > len(sections):
            doubt = f"most of its work is in headings or tables that have no boxes (line {passed_over[0][0]})"
    order = _ORDERS[order](items) if order else dialect.arrange(items)
    for item in items:
        item.list_title = parsed.title
    return Document(
        kind=dialect.kind,
        unit=unit or dialect.unit,
        order=order,
        items=items,
        skipped=skipped,
        tolerates_cycles=dialect.tolerates_cycles,
        doubt=doubt,
    )


def _chosen(parsed: Outline, key: str, choices: tuple[str, ...]) -> Any:
    value = str(parsed.front_matter.get(key, "")).lower()
    if (
        value and value not in choices and not value.isdigit()
    ):  # site generators number their pages with `order`
        message = f"{parsed.name}: `{key}` must be {' or '.join(choices)}."
        raise QueueError("bad_front_matter", message, f"edit {parsed.name}")
    return value if value in choices else None


def _overridden(dialect: Dialect, unit: str) -> list[Item]:
    if unit == "section":
        return units.by_section(dialect.outline, dialect.read)
    return units.by_box(dialect.outline, dialect.read, dialect.is_task, nested=unit == "leaf")


def _hold_what_is_not_for_now(items: list[Item]) -> None:
    by_its_box = [item.optional and item.boxes.get(item.line) == "" for item in items]
    for item in items:
        not_now.hold(item, item.headers)
    not_now.keep_what_is_needed(items, by_its_box)


def _pass_down_holds(items: list[Item]) -> None:
    for item in items:
        if item.parent is not None and (parent := items[item.parent]).state == "held":
            item.optional |= parent.optional
            if item.state == "open":
                item.state, item.held_because = "held", "the box above it is held"


def _passed_over(parsed: Outline) -> list[tuple[int, str]]:
    """What looks like work too, in a list whose tasks are its boxes."""
    with_boxes = {heading for box in parsed.boxes for heading in box.headings}
    bare = units.by_heading(
        parsed, [each for each in headed.numbered_headings(parsed) if each not in with_boxes]
    )
    found = [
        (item.line, "a heading with no boxes, in a list of boxes")
        for item in bare
        if item.state == "open"
    ]
    of_tasks = filter(task_table.is_of_tasks, tables.find(parsed))
    return found + [(table.line, "a table, in a list of boxes") for table in of_tasks]


def _not_tasks(dialect: Dialect, items: list[Item]) -> list[tuple[int, str]]:
    own = {item.line for item in items}
    inside = {
        line for item in items if item.end > item.line for line in range(item.line, item.end + 1)
    }
    return [
        (box.line, "part of a task's checklist" if box.line in inside else dialect.why_no_task)
        for box in dialect.outline.boxes
        if box.line not in own
    ]
