"""Reads Task Master's `tasks.json`, and the stories of a `prd.json`."""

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
from agent_queue.core.text import one_line
from agent_queue.taskfile import json_links, json_shapes, json_spans, ordering, statuses
from agent_queue.taskfile.json_spans import Span
from agent_queue.taskfile.refusal import decompose_hint

MAX_DEPTH = 64
_LONGEST_TITLE = 200  # of a story that has only a description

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


class Entry(Struct):
    """These are the fields of a task or a story that we read as more than text."""

    title: Annotated[str, Meta(pattern=r"\S")]
    id: str | int | float | None = None
    status: str | None = None
    passes: bool | None = None
    priority: str | float | None = None
    dependencies: list[str | int | float] | None = None
    subtasks: list[Any] | None = None

    def __post_init__(self) -> None:
        self.id = self.id and _whole(self.id)
        self.dependencies = self.dependencies and list(map(_whole, self.dependencies))


def _whole(name: str | float) -> str | float:
    """Return an id such as 2.0 as 2, since they are the same to JSON."""
    if isinstance(name, float) and name.is_integer():
        return int(name)
    return name


def is_json(text: str, name: str) -> bool:
    return name.lower().endswith(".json") or bool(re.match(r'\ufeff?\s*(\[\s*)?\{\s*"', text))


def require_shallow(text: str, name: str) -> None:
    """Refuse JSON that nests so deeply that reading it could exhaust the stack."""
    if json_spans.depth(text) > MAX_DEPTH:
        raise QueueError("too_deep", f"{name} nests over {MAX_DEPTH} deep.", "flatten it")


def read(text: str, name: str) -> Document:
    """Return the tasks of a JSON file, or raise an error that says what is wrong with it."""
    require_shallow(text, name)
    try:
        reader = _Reader(text)
        document = reader.document(msgspec.json.decode(text.removeprefix("\ufeff")))
    except msgspec.ValidationError as error:
        raise QueueError(
            "bad_json", f"{name} has a task that cannot be read: {error}.", decompose_hint(name)
        ) from error
    except msgspec.DecodeError as error:
        raise QueueError(
            "bad_json", f"{name} is not valid JSON: {error}.", f"edit {name}"
        ) from error
    document.skipped += json_links.unread(reader.unread)
    return document


def _entry(fields: Any) -> Entry:
    """Return a task or a story as an entry, whichever of the usual names its fields have."""
    if isinstance(fields, dict):
        keys = json_shapes.keys_of(fields)
        fields = fields | {field: fields[key] for field, key in keys.items()}
        if "dependencies" in keys and not isinstance(fields["dependencies"], list | dict):
            fields["dependencies"] = re.findall(r"[^\s,]+", str(fields["dependencies"]))
        if keys.get("title") == "description":
            fields["title"] = one_line(str(fields["title"]), _LONGEST_TITLE)
    return msgspec.convert(fields, Entry)


def _has_list(value: Any, key: str) -> bool:
    return isinstance(value, dict) and isinstance(value.get(key), list)


def _unread(root: Any) -> str | None:
    """Return a doubt if the file has tasks one level deeper than we read."""
    if not isinstance(root, dict):
        return None
    for key, group in root.items():
        if not isinstance(group, dict):
            continue
        for name, inner in group.items():
            if _has_list(inner, "tasks") and inner["tasks"]:
                return f"it has more tasks under {key}.{name}"
    return None


def _rank(priority: str | float | None) -> float:
    """Return a story's place in Ralph's order: the lowest number first, and none last."""
    if number := re.fullmatch(r"(?i)\s*P?(-?\d{1,9}(\.\d+)?)\s*", str(priority)):
        return float(number[1])
    return {"critical": 0, "high": 1, "medium": 2, "low": 3}.get(str(priority).lower(), math.inf)


def description(fields: dict[str, Any]) -> str:
    """Return the fields that are only text as one description, each under its name."""
    parts = []
    for key, value in fields.items():
        if not value or key in _NOT_TEXT:
            continue
        lines = []
        if key != "description":
            heading = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).capitalize()
            lines.append(f"{heading}:")
        if isinstance(value, list):
            lines += [f"- {_as_text(each)}" for each in value]
        else:
            lines.append(_as_text(value))
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


class _Reader:
    """Collects the items of one JSON text, each with the place of its status in that text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.line_ends = [found.end() for found in re.finditer(r"\r\n?|\n", text)]
        self.items: list[Item] = []
        self.unread: list[tuple[Item, dict[str, Any]]] = []

    def document(self, root: Any) -> Document:
        """Return the tasks, whether `root` holds stories, tasks, or tasks under tags."""
        top: dict[str, Span] = {}
        if isinstance(root, dict):
            top = json_spans.members(self.text, self.text.index("{"))

        tags = {tag: root[tag]["tasks"] for tag in top if _has_list(root[tag], "tasks")}
        has_stories = any(_has_list(root, key) and root[key] for key in json_shapes.STORIES)
        if has_stories or not (tags or _has_list(root, "tasks")):
            return self._plan(root)

        order = "by its dependencies"
        if _has_list(root, "tasks"):
            self._tasks(root["tasks"], top["tasks"], "")
            # Some other tool's file may state none.
            if not any("dependencies" in json_shapes.keys_of(task) for task in root["tasks"]):
                order = ordering.sequential(self.items)
        else:
            self._tagged(tags, top)
        return Document(
            kind="Task Master",
            unit="leaf",
            order=order,
            items=self.items,
            skipped=[],
            doubt=_unread(root),
        )

    def _plan(self, root: Any) -> Document:
        """Return the stories of a plan, which may keep them in epics or phases."""
        lists, doubt = json_shapes.story_lists(self.text, root)
        order = self._stories(root, lists)
        labels = [item.label for item in self.items if item.label]
        if len(set(labels)) < len(labels) and any(item.after for item in self.items):
            doubt = "its stories depend on ids, and use an id twice"
        return Document(
            kind="Ralph", unit="story", order=order, items=self.items, skipped=[], doubt=doubt
        )

    def _tagged(self, tags: dict[str, list[Any]], top: dict[str, Span]) -> None:
        """Add the tasks of each tag, and hold all but those of the main one.

        Tags are separate lines of work, and often copies of each other, so only one runs.
        """
        used = [tag for tag in tags if tags[tag]]
        for tag in used:
            main = "master" if "master" in used else used[0]
            prefix = "" if tag == main else f"{tag}/"
            first = len(self.items)
            span = json_spans.members(self.text, top[tag].start)["tasks"]
            self._tasks(tags[tag], span, prefix)

            for item in self.items[first:]:
                item.headers = (tag,)
                if tag != "master":
                    item.tags = (as_tag(tag),)
                if tag != main and item.state != "done":
                    item.state = "held"
                    item.held_because = f"its tag is {tag}, and only {main} runs"

    def _tasks(self, tasks: list[Any], span: Span, prefix: str) -> None:
        """Add Task Master's tasks and their subtasks, with `prefix` before each label."""
        for entry, fields, place in self._entries(tasks, span):
            task = self._add(entry, fields, place, f"{prefix}{entry.id}")
            task.after = tuple(f"{prefix}{other}" for other in entry.dependencies or ())
            if entry.subtasks:
                inner = json_spans.members(self.text, place.start)["subtasks"]
                self._subtasks(entry, fields["subtasks"], inner, prefix)

    def _subtasks(self, entry: Entry, subtasks: list[Any], span: Span, prefix: str) -> None:
        """Add the subtasks of `entry`, which is the task that was added last."""
        index = len(self.items) - 1
        task = self.items[index]
        siblings = {str(_entry(subtask).id) for subtask in subtasks}

        def label_of(subtask_id: str) -> str:
            number = subtask_id.removeprefix(f"{entry.id}.")
            return f"{task.label}.{number}"

        for subtask, fields, place in self._entries(subtasks, span):
            child = self._add(subtask, fields, place, label_of(str(subtask.id)))
            child.parent = index
            child.prose = f"It is part of: {task.title}\n{task.description}"
            child.priority = child.priority or task.priority

            after = []
            for other in map(str, subtask.dependencies or ()):
                label = label_of(other) if other in siblings else prefix + other
                if label not in (task.label, child.label):
                    after.append(label)
            child.after = tuple(after)

            if task.state == "done":
                child.state = "done"
            elif entry.status == "in-progress" and child.state == "open":
                # Task Master offers these first.
                task.state = "open"
                task.held_because = None

    def _stories(self, root: Any, lists: list[json_shapes.Found]) -> str:
        """Add the stories of each array by priority, and return the name of their order."""
        entries = []
        for found in lists:
            stories = self._entries(found.entries, found.span)
            entries += sorted(stories, key=lambda each: _rank(each[0].priority))

        about = {}
        if isinstance(root, dict):
            for key, span in json_spans.members(self.text, self.text.index("{")).items():
                has_stories = any(span.start <= each.span.start < span.end for each in lists)
                if key != "branchName" and not has_stories:
                    about[key] = root[key]
        context = description(about)

        stated = set()
        for index, (entry, fields, place) in enumerate(entries):
            item = self._add(entry, fields, place, None if entry.id is None else str(entry.id))
            if item.label:
                item.title = f"{item.label}: {item.title}"
            item.prose = context
            if entry.dependencies is not None:
                item.after = tuple(map(str, entry.dependencies))
                stated.add(index)
        ordering.sequential(self.items)
        for index in stated:
            self.items[index].follows = ()
        return "by its dependencies" if stated else "by priority"

    def _entries(self, values: list[Any], span: Span) -> list[tuple[Entry, dict[str, Any], Span]]:
        """Return each element of an array as an entry, as raw fields and as a place in the text."""
        entries = map(_entry, values)
        return list(zip(entries, values, json_spans.elements(self.text, span.start), strict=True))

    def _add(self, entry: Entry, fields: dict[str, Any], span: Span, label: str | None) -> Item:
        """Add and return the item of one entry, with the slot in which its status is written."""
        line = bisect_right(self.line_ends, span.start) + 1
        item = Item(
            line=line,
            title=" ".join(entry.title.split()),
            state="open",
            boxes={},
            label=label,
            span=span,
        )
        keys = json_shapes.keys_of(fields)
        taken = set(keys.values()) - {"description"}
        rest = {key: fields[key] for key in fields if key not in taken}
        item.description = description(rest)
        self.unread.append((item, rest))
        item.priority = _LEVELS.get(str(entry.priority).lower())

        places = json_spans.members(self.text, span.start)
        if entry.passes is not None:
            item.state = "done" if entry.passes else "open"
            item.slot = Slot(*places[keys["passes"]], "true", "false")
        elif entry.status is not None:
            statuses.apply(item, entry.status)
            item.slot = Slot(*places[keys["status"]], '"done"', '"pending"')
        elif any(map(fields.get, ("done", "completed", "complete"))):
            item.state = "held"
            item.held_because = "it has neither `status` nor `passes`"
        _hold_if_told_to(item, entry, fields)
        self.items.append(item)
        return item


def _hold_if_told_to(item: Item, entry: Entry, fields: dict[str, Any]) -> None:
    """Hold an open entry if a second field says that it is blocked, dropped or done."""
    if item.state != "open":
        return
    words = [key for key, value in fields.items() if value is True]
    if entry.status:
        words.append(entry.status)
    for word in words:
        is_dropped = statuses.is_dropped(word)
        is_disputed = word == entry.status and statuses.is_done(word)
        if is_dropped or is_disputed or word.lower() == "blocked":
            item.state = "held"
            item.held_because = f"it is also marked as {word}"
            item.optional = is_dropped
