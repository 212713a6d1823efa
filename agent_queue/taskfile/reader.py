"""From a file's text to its items."""

from typing import Any

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import TaskFile
from agent_queue.core.tasklists.items import Document, Item
from agent_queue.core.tasklists.matching import set_anchors
from agent_queue.taskfile import ordering, outline, units
from agent_queue.taskfile.dialects import ai_dev_tasks, backlog_md, kiro, obsidian, openspec, ralph, spec_kit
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
    ralph.Ralph,
    Dialect,
)
_ORDERS = {"parallel": ordering.parallel, "sequential": ordering.sequential}


def read(text: str, name: str, options: TaskFile) -> Document:
    parsed = outline.parse(text, name)
    kinds = (Dialect,) if parsed.front_matter.get("kind") == "agent-queue" else DIALECTS
    dialect = next(each for kind in kinds if (each := kind(parsed)).is_recognised())
    unit = options.unit or _chosen(parsed, "unit", ("leaf", "top", "section"))
    order = options.order or _chosen(parsed, "order", tuple(_ORDERS))
    items = _overridden(dialect, unit) if unit and unit != dialect.unit else dialect.items()
    if unit and not items:
        items = _overridden(Dialect(parsed), unit)
    _pass_down_holds(items)
    skipped = parsed.hidden + _not_tasks(dialect, items)
    order = _ORDERS[order](items) if order else dialect.arrange(items)
    set_anchors(items)
    for item in items:
        item.list_title = parsed.title
    return Document(
        kind=dialect.kind,
        unit=unit or dialect.unit,
        order=order,
        items=items,
        skipped=skipped,
        tolerates_cycles=dialect.tolerates_cycles,
    )


def _chosen(parsed: Outline, key: str, choices: tuple[str, ...]) -> Any:
    value = str(parsed.front_matter.get(key, "")).lower()
    if value and value not in choices and not value.isdigit():  # site generators number their pages with `order`
        message = f"{parsed.name}: `{key}` must be {' or '.join(choices)}."
        raise QueueError("bad_front_matter", message, f"edit {parsed.name}")
    return value if value in choices else None


def _overridden(dialect: Dialect, unit: str) -> list[Item]:
    if unit == "section":
        return units.by_section(dialect.outline, dialect.read, lambda _: True, keep_loose=True)
    return units.by_box(dialect.outline, dialect.read, dialect.is_task, nested=unit == "leaf")


def _pass_down_holds(items: list[Item]) -> None:
    for item in items:
        if item.parent is not None and (parent := items[item.parent]).state == "held":
            item.optional |= parent.optional
            if item.state == "open":
                item.state, item.held_because = "held", "the box above it is held"


def _not_tasks(dialect: Dialect, items: list[Item]) -> list[tuple[int, str]]:
    own = {item.line for item in items}
    inside = {line for item in items if item.end > item.line for line in range(item.line, item.end + 1)}
    return [
        (box.line, "part of a task's checklist" if box.line in inside else dialect.why_no_task)
        for box in dialect.outline.boxes
        if box.line not in own
    ]
