"""Task Master's `tasks.json` and Ralph's `prd.json`."""

import json
import math
import re
from bisect import bisect_right
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.parse import PRIORITIES, as_tag
from agent_queue.core.tasklists.items import Document, Item, Slot
from agent_queue.taskfile import json_spans, ordering, statuses
from agent_queue.taskfile.json_spans import Span
from agent_queue.taskfile.refusal import decompose_hint

MAX_DEPTH = 64

_LEVELS = PRIORITIES | {"critical": 10}
_NOT_TEXT = {
    "id",
    "title",
    "status",
    "passes",
    "priority",
    "dependencies",
    "dependsOn",
    "subtasks",
    "updatedAt",
}


class Entry(Struct, rename="camel"):
    title: Annotated[str, Meta(pattern=r"\S")]
    id: str | int | float | None = None
    status: str | None = None
    passes: bool | None = None
    priority: str | float | None = None
    dependencies: list[str | int | float] | None = None
    depends_on: list[str | int | float] | None = None
    subtasks: "list[Entry] | None" = None

    def __post_init__(self) -> None:
        self.id = self.id and _whole(self.id)
        self.dependencies = self.dependencies and list(map(_whole, self.dependencies))


def _whole(name: str | float) -> str | float:
    """To JSON, 2.0 is 2."""
    return int(name) if isinstance(name, float) and name.is_integer() else name


def is_json(text: str, name: str) -> bool:
    return name.lower().endswith(".json") or bool(re.match(r'\ufeff?\s*\{\s*"', text))


def read(text: str, name: str) -> Document:
    if json_spans.depth(text) > MAX_DEPTH:
        raise QueueError("too_deep", f"{name} nests over {MAX_DEPTH} deep.", "flatten it")
    try:
        return _Reader(text).document(msgspec.json.decode(text.removeprefix("\ufeff")))
    except msgspec.ValidationError as error:
        raise QueueError(
            "bad_json", f"{name} has a task that cannot be read: {error}.", decompose_hint(name)
        ) from error
    except msgspec.DecodeError as error:
        raise QueueError(
            "bad_json", f"{name} is not valid JSON: {error}.", f"edit {name}"
        ) from error


def _has_list(value: Any, key: str) -> bool:
    return isinstance(value, dict) and isinstance(value.get(key), list)


def _unread(root: Any) -> str | None:
    groups = root.items() if isinstance(root, dict) else ()
    for key, group in groups:
        for name, inner in group.items() if isinstance(group, dict) else ():
            if _has_list(inner, "tasks") and inner["tasks"]:
                return f"it has more tasks under {key}.{name}"
    return None


def _rank(priority: str | float | None) -> float:
    """Ralph takes the lowest number first. A story without one comes last."""
    if number := re.fullmatch(r"(?i)\s*P?(-?\d{1,9}(\.\d+)?)\s*", str(priority)):
        return float(number[1])
    return {"critical": 0, "high": 1, "medium": 2, "low": 3}.get(str(priority).lower(), math.inf)


def _description(fields: dict[str, Any]) -> str:
    parts = []
    for key, value in fields.items():
        if value and key not in _NOT_TEXT:
            heading = (
                ""
                if key == "description"
                else re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).capitalize() + ":\n"
            )
            lines = (
                [f"- {_words(each)}" for each in value]
                if isinstance(value, list)
                else [_words(value)]
            )
            parts.append(heading + "\n".join(lines))
    return "\n\n".join(parts)


def _words(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.line_ends = [found.end() for found in re.finditer(r"\r\n?|\n", text)]
        self.items: list[Item] = []

    def document(self, root: Any) -> Document:
        top = json_spans.members(self.text, self.text.index("{")) if isinstance(root, dict) else {}
        kind, unit, order = "Task Master", "leaf", "by its dependencies"
        if _has_list(root, "userStories"):
            kind, unit, order = "Ralph", "story", self._stories(root, top["userStories"])
        elif _has_list(root, "tasks"):
            self._tasks(root["tasks"], top["tasks"], "")
            if not any("dependencies" in task for task in root["tasks"]):  # some other tool's file
                order = ordering.sequential(self.items)
        else:
            self._tagged(
                {tag: root[tag]["tasks"] for tag in top if _has_list(root[tag], "tasks")}, top
            )
        return Document(
            kind=kind, unit=unit, order=order, items=self.items, skipped=[], doubt=_unread(root)
        )

    def _tagged(self, tags: dict[str, list[Any]], top: dict[str, Span]) -> None:
        """Tags are separate lines of work, and often copies of each other, so only one runs."""
        used = [tag for tag in tags if tags[tag]]
        for tag in used:
            main, first = "master" if "master" in used else used[0], len(self.items)
            self._tasks(
                tags[tag],
                json_spans.members(self.text, top[tag].start)["tasks"],
                f"{tag}/" * (tag != main),
            )
            for item in self.items[first:]:
                item.headers = (tag,)
                item.tags = (as_tag(tag),) if tag != "master" else ()
                if tag != main and item.state != "done":
                    item.state, item.held_because = (
                        "held",
                        f"its tag is {tag}, and only {main} runs",
                    )

    def _tasks(self, tasks: list[Any], span: Span, prefix: str) -> None:
        for entry, fields, place in self._entries(tasks, span):
            index, task = len(self.items), self._add(entry, fields, place, f"{prefix}{entry.id}")
            task.after = tuple(f"{prefix}{other}" for other in entry.dependencies or ())
            if not entry.subtasks:
                continue
            siblings = {str(subtask.id) for subtask in entry.subtasks}
            is_under_way = entry.status == "in-progress"
            inner = json_spans.members(self.text, place.start)["subtasks"]
            for subtask, subfields, subplace in self._entries(fields["subtasks"], inner):
                own = str(subtask.id).removeprefix(f"{entry.id}.")
                child = self._add(subtask, subfields, subplace, f"{task.label}.{own}")
                child.parent, child.prose = (
                    index,
                    f"It is part of: {task.title}\n{task.description}",
                )
                child.priority = child.priority or task.priority
                child.after = tuple(
                    f"{task.label}.{other.removeprefix(f'{entry.id}.')}"
                    if other in siblings
                    else prefix + other
                    for other in map(str, subtask.dependencies or ())
                )
                child.after = tuple(
                    other for other in child.after if other not in (task.label, child.label)
                )
                if task.state == "done":
                    child.state = "done"
                elif is_under_way and child.state == "open":  # Task Master offers these first
                    task.state, task.held_because = "open", None

    def _stories(self, root: dict[str, Any], span: Span) -> str:
        entries = self._entries(root["userStories"], span)
        entries.sort(key=lambda each: _rank(each[0].priority))
        context = _description(
            {key: value for key, value in root.items() if key not in ("userStories", "branchName")}
        )
        stated = set()
        for index, (entry, fields, place) in enumerate(entries):
            item = self._add(entry, fields, place, None if entry.id is None else str(entry.id))
            item.title, item.prose = (
                f"{item.label}: {item.title}" if item.label else item.title,
                context,
            )
            if (
                after := entry.dependencies if entry.depends_on is None else entry.depends_on
            ) is not None:
                item.after = tuple(map(str, after))
                stated.add(index)
        ordering.sequential(self.items)
        for index in stated:
            self.items[index].follows = ()
        return "by its dependencies" if stated else "by priority"

    def _entries(self, values: list[Any], span: Span) -> list[tuple[Entry, dict[str, Any], Span]]:
        entries = msgspec.convert(values, list[Entry])
        return list(zip(entries, values, json_spans.elements(self.text, span.start), strict=True))

    def _add(self, entry: Entry, fields: dict[str, Any], span: Span, label: str | None) -> Item:
        line = bisect_right(self.line_ends, span.start) + 1
        item = Item(
            line=line,
            title=" ".join(entry.title.split()),
            state="open",
            boxes={},
            label=label,
            span=span,
        )
        item.description, item.priority = (
            _description(fields),
            _LEVELS.get(str(entry.priority).lower()),
        )
        places = json_spans.members(self.text, span.start)
        if entry.passes is not None:
            item.state, item.slot = (
                "done" if entry.passes else "open",
                Slot(*places["passes"], "true", "false"),
            )
        elif entry.status is not None:
            statuses.apply(item, entry.status)
            item.slot = Slot(*places["status"], '"done"', '"pending"')
        elif fields.keys() & {"done", "completed", "complete", "state"}:
            item.state, item.held_because = "held", "it has neither `status` nor `passes`"
        self.items.append(item)
        return item
