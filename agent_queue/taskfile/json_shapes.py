"""Finds the stories of a JSON plan and their fields, under the names that people give them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agent_queue.taskfile import json_spans
from agent_queue.taskfile.json_spans import Span

# In each of these, the likeliest name comes first.
STORIES = ("userStories", "user_stories", "stories")
_LISTS = (*STORIES, "tasks", "features", "items", "issues", "requirements", "backlog", "")
_IS_DONE = ("isDone", "is_done", "isComplete", "is_complete", "isCompleted", "is_completed")
_DEPENDS = ("dependsOn", "depends_on", "dependencies", "blockedBy", "blocked_by", "deps")
_NEEDS = ("requires", "needs", "prerequisites", "after")
_FIELDS = {
    "title": ("title", "name", "task", "story", "summary", "feature", "description"),
    "status": ("status", "state"),
    "passes": ("passes", "passed", "done", "completed", "complete", "implemented", *_IS_DONE),
    "dependencies": (*_DEPENDS, *_NEEDS),
}


class Found(NamedTuple):
    """This is an array that may hold stories. The key of an array at the top is empty."""

    key: str
    entries: list[Any]
    span: Span


def keys_of(fields: dict[str, Any]) -> dict[str, str]:
    """Return the key under which an entry has each field that we read."""
    keys = {}
    for field, names in _FIELDS.items():
        present = [name for name in names if fields.get(name) is not None]
        if field == "passes":  # `completed` may be a date.
            present = [name for name in present if name == field or isinstance(fields[name], bool)]
        if field == "dependencies":  # `needs` may be prose.
            present = [name for name in present if name in _DEPENDS or _are_ids(fields[name])]
        if present:
            keys[field] = next((name for name in present if fields[name] != []), present[0])
    return keys


def _are_ids(value: Any) -> bool:
    """Return whether the value is an id or an array of ids, which are numbers or single words."""
    if not isinstance(value, list):
        value = [value]
    return all(type(each) in (str, int, float) and len(str(each).split()) == 1 for each in value)


def _is_tracked(entries: list[Any]) -> bool:
    """Return whether any entry says if it is done."""
    objects = (entry for entry in entries if isinstance(entry, dict))
    return any(keys_of(entry).keys() & {"status", "passes"} for entry in objects)


def _arrays(text: str, value: Any, span: Span, key: str) -> Iterator[Found]:
    """Yield the arrays in a value that may hold stories, each before those inside it."""
    if isinstance(value, dict):
        for name, inner in json_spans.members(text, span.start).items():
            yield from _arrays(text, value[name], inner, name)
    elif isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        if key in (*STORIES, "tasks") or _is_tracked(value):
            yield Found(key, value, span)
        for entry, inner in zip(value, json_spans.elements(text, span.start), strict=True):
            yield from _arrays(text, entry, inner, "[]")


def story_lists(text: str, root: Any) -> tuple[list[Found], str | None]:
    """Return the arrays that have the likeliest name, and a doubt if others hold work too."""
    start = len(text) - len(text.lstrip("\ufeff \t\r\n"))
    found = list(_arrays(text, root, Span(start, len(text)), ""))
    best = next((key for key in _LISTS if any(each.key == key for each in found)), None)

    chosen: list[Found] = []
    for each in found:
        if each.key == best and not (chosen and _holds(chosen[-1], each)):
            chosen.append(each)

    for other in found:
        is_apart = not any(_holds(each, other) or _holds(other, each) for each in chosen)
        has_passes = any(isinstance(entry, dict) and "passes" in entry for entry in other.entries)
        if is_apart and (has_passes or other.key in _LISTS) and _is_tracked(other.entries):
            return chosen, f"it has more tasks under {other.key}"
    return chosen, None


def _holds(outer: Found, inner: Found) -> bool:
    return outer.span.start <= inner.span.start < outer.span.end
