"""Reads the export of the beads issue tracker, which has one JSON object on each line."""

import json
import re
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from agent_queue.core.errors import QueueError
from agent_queue.core.parse import as_tag
from agent_queue.core.tasklists.items import Document, Item, Slot
from agent_queue.core.text import unique
from agent_queue.taskfile import json_links, json_lists, json_spans, statuses
from agent_queue.taskfile.json_spans import Span

LEVELS = {0: 10, 1: 8, 2: 5, 3: 3, 4: 2}
_BLOCKING = ("blocks", "blocked-by", "waits-for", "depends-on")
_PARENT = ("parent-child", "parent", "child-of")
_HARMLESS = ("related", "relates-to", "discovered-from", "replies-to", "tracks", "caused-by")
_KNOWN = (*_BLOCKING, *_PARENT, *_HARMLESS, "conditional-blocks")
_NO_WORK = ("gate", "message", "event", "agent", "role", "rig", "convoy", "merge-request")
_TEXT = ("description", "design", "acceptance_criteria", "notes")
_LINE = re.compile(r"[^\s\ufeff][^\r\n]*")
_CLOSED_AT = re.compile(r'\s*,\s*"closed_at"\s*:\s*')


class Link(Struct):
    depends_on_id: str
    type: str = "blocks"

    def __post_init__(self) -> None:
        self.type = self.type.lower().replace("_", "-") or "blocks"


class Kind(Struct):
    """An export may hold other records than issues, such as memories."""

    name: str = field(name="_type", default="issue")
    status: str | None = None


class Issue(Struct):
    id: str
    title: Annotated[str, Meta(pattern=r"\S")]
    status: str | None = None
    priority: int | None = None
    issue_type: str | None = None
    labels: list[str] | None = None
    dependencies: list[Link] | None = None
    created_at: str | int | None = None
    updated_at: str | int | None = None
    defer_until: str | None = None
    is_template: bool | None = None
    pinned: bool | None = None

    def linked(self, *types: str) -> list[str]:
        """Return the ids to which the issue has a link of one of these types."""
        return [link.depends_on_id for link in self.dependencies or () if link.type in types]


def is_export(text: str, name: str) -> bool:
    """Return whether the name says so, or the first line is an issue or one of many objects."""
    if name.lower().endswith((".jsonl", ".ndjson")):
        return True
    first = re.match(r'\ufeff?\s*(\{\s*"[^\r\n]*\})[ \t]*(?:[\r\n]\s*(\{)|\s*\Z)', text)
    return bool(first and (first[2] or '"issue_type"' in first[1]))


def read(text: str, name: str) -> Document:
    """Return the issues as tasks, each epic before its children."""
    issues: dict[str, Issue] = {}
    items: dict[str, Item] = {}
    skipped = []
    deleted = set()
    unread = []
    for number, line in _lines(text):
        json_lists.require_shallow(line[0], name)
        try:
            fields = msgspec.json.decode(line[0])
            kind = msgspec.convert(fields, Kind)
            if kind.name != "issue" or kind.status == "tombstone":
                skipped.append((number, "it is a deleted issue, or no issue"))
                deleted.add(str(fields.get("id")))
                continue
            issue = msgspec.convert(fields, Issue, strict=False)
        except msgspec.DecodeError as error:
            message = f"{name} line {number} is not an issue as beads exports it: {error}."
            raise QueueError("bad_json", message, f"edit {name}") from error
        if issue.id in issues:
            message = f"{name} line {number} has the same id as line {items[issue.id].line}."
            raise QueueError("bad_json", message, f"edit {name}")

        issues[issue.id] = issue
        items[issue.id] = _item(issue, number, text, line)
        items[issue.id].description = json_lists.description(
            {key: fields.get(key) for key in _TEXT}
        )
        rest = {key: fields[key] for key in fields if key != "dependencies"}
        unread.append((items[issue.id], rest))

    linked = _linked(issues, items, deleted - issues.keys())
    skipped += _unknown_links(issues, items)
    skipped += json_links.unread(unread)
    return Document(
        kind="beads",
        unit="issue",
        order="by its dependencies",
        items=linked,
        skipped=skipped,
    )


def _unknown_links(issues: dict[str, Issue], items: dict[str, Item]) -> Iterator[tuple[int, str]]:
    """Yield the line of each unfinished issue that has a link of a type which we do not know."""
    for name, issue in issues.items():
        types = unique(link.type for link in issue.dependencies or () if link.type not in _KNOWN)
        if types and items[name].state != "done":
            why = f"its link of type {', '.join(types)} is not followed: use blocks if it must wait"
            yield items[name].line, why


def _lines(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each line that is not blank, with its number."""
    number = 1
    position = 0
    for line in _LINE.finditer(text):
        number += len(re.findall(r"\r\n?|\n", text[position : line.start()]))
        position = line.end()
        yield number, line


def _item(issue: Issue, number: int, text: str, line: re.Match[str]) -> Item:
    """Return an issue as an item, without its description and its links."""
    item = Item(
        line=number,
        title=" ".join(f"{issue.id}: {issue.title}".split()),
        state="open",
        boxes={},
        span=line.span(),
        key=issue.id,
        label=issue.id,
        tags=unique(filter(None, map(as_tag, issue.labels or ()))),
    )
    if issue.priority is not None:
        item.priority = LEVELS.get(issue.priority)
    if issue.status is not None:
        statuses.apply(item, issue.status)
        item.slot = _slot(issue, text, json_spans.members(text, line.start()))
    return item


def _slot(issue: Issue, text: str, places: dict[str, Span]) -> Slot:
    """Return the place of the status, with the `closed_at` that beads requires of a closed issue.

    That is the issue's last time and not the clock's, since a tick is made in several copies of
    the list, which must come out the same.
    """
    start, end = places["status"]
    is_elsewhere = "closed_at" in places
    if is_elsewhere and _CLOSED_AT.fullmatch(text, end, places["closed_at"].start):
        end = places["closed_at"].end
        is_elsewhere = False

    time = issue.updated_at or issue.created_at
    if is_elsewhere:
        return Slot(start, end, '"closed"', '"open"', _closed_at(text, places))
    if not time:
        return Slot(start, end, '"closed"', '"open"')
    return Slot(start, end, f'"closed","closed_at":{json.dumps(time)}', '"open"')


def _closed_at(text: str, places: dict[str, Span]) -> tuple[int, int]:
    """Return where the `closed_at` member stands, with one comma."""
    value = places["closed_at"]
    ends_before = [other.end for other in places.values() if other.end < value.start]
    if ends_before:
        return max(ends_before), value.end
    return text.rindex("{", 0, value.start) + 1, text.index(",", value.end) + 1


def _linked(issues: dict[str, Issue], items: dict[str, Item], deleted: set[str]) -> list[Item]:
    """Return the items as a tree, with their dependencies and holds."""
    paths = {name: _path(issues, name) for name in issues}
    names = sorted(issues, key=lambda name: [items[each].line for each in paths[name]])
    indexes = {name: index for index, name in enumerate(names)}
    goals = {paths[name][-2] for name in names if paths[name][1:] and items[name].state != "done"}

    for name in names:
        item = items[name]
        if paths[name][1:]:
            item.parent = indexes[paths[name][-2]]
            goal = items[paths[name][-2]]
            item.prose = f"It is part of: {goal.title}\n{goal.description}"
        # A goal waits for its children anyway, and they cannot wait for it.
        item.after = unique(
            other
            for other in issues[name].linked(*_BLOCKING)
            if other not in deleted
            and other not in paths[name]
            and name not in paths.get(other, ())
        )
        _settle(item, issues[name], name in goals)
    return [items[name] for name in names]


def _path(issues: dict[str, Issue], name: str) -> list[str]:
    """Return the ids from the issue's outermost epic down to itself. In a cycle it has no epic."""
    path = [name]
    while parents := [each for each in issues[path[0]].linked(*_PARENT) if each in issues]:
        if parents[0] in path or len(path) > json_lists.MAX_DEPTH:
            return [name]
        path.insert(0, parents[0])
    return path


def _settle(item: Item, issue: Issue, is_goal: bool) -> None:
    """Hold an open issue that is no work for an agent now, and open an epic that has begun."""
    if is_goal and issue.status == "in_progress":
        item.state = "open"
        item.held_because = None
    if item.state != "open":
        return

    if issue.issue_type == "epic" and not is_goal:
        item.held_because = "it is an epic with no open issue"
    elif issue.issue_type in _NO_WORK:
        item.held_because = f"its type is {issue.issue_type}"
    elif issue.is_template or issue.pinned:
        item.held_because = "it is a template, or is pinned"
    elif issue.defer_until:
        item.held_because = f"it is deferred until {issue.defer_until}"
    elif issue.linked("conditional-blocks"):
        item.held_because = "it is to run only if another issue fails"
    if item.held_because:
        item.state = "held"
