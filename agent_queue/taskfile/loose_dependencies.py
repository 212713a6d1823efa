"""Reads dependencies that a box states in its own words, such as `(depends on: login)`.

Such words may be mere prose. So they count only if they name tasks of the same list, and are
otherwise reported. They stay in the task's text.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import dependencies
from agent_queue.taskfile.outline import Box

_VERB = r"depends[ _-]?(?:up)?on|blocked[ _-]?by"
_WORD = rf"{_VERB}|depends|dependenc(?:y|ies)|deps|prerequisites?|waits for|requires|needs|after"
_BRACKETED = re.compile(rf"(?i)(?<![\\\w])[(\[]\s*({_WORD})\b[\s:=]++([^()\[\]]++)[)\]]")
_FIELD = re.compile(rf"(?i)[\s*_+•-]*({_WORD})[*_\s]*:[*_\s]*(.+)")
_PHRASE = re.compile(rf"(?i)\b({_VERB})\b[*_\s:]*(.+?)(?=\.\s|\s[(#!—-]\D|$)")
_LEADING_ID = re.compile(r"\W*([A-Za-z][A-Za-z_-]{0,11}\d[\w.-]*\b)")
_UNREAD = "it seems to state a dependency, which is not followed: write (id: x) and (after: x)"


def link(items: Sequence[Item], boxes: Sequence[Box]) -> list[tuple[int, str]]:
    """Have each item follow those that its box names, and return a note on each that is unclear."""
    by_line = {box.line: box for box in boxes}
    stated = [
        (index, text)
        for index, item in enumerate(items)
        if item.state != "done" and item.line in by_line
        for text in _stated(by_line[item.line])
        if not _is_read_already(text, item)
    ]
    if not stated:
        return []

    names = _names(items)
    labels = [_name(item) for item in items]
    is_ordered = any(item.follows for item in items)
    notes = set()
    for index, text in stated:
        named = dependencies.named(text, labels, index)
        if named is None:  # It may be one task's title.
            named = (text.strip("\"'“”*_`. "),)
        for name in named:
            found = names.get(name, [])
            if len(found) != 1 or not _can_follow(items, index, found[0], is_ordered):
                notes.add((items[index].line, _UNREAD))
            elif found[0] not in items[index].follows:
                items[index].follows += (found[0],)
    return sorted(notes)


def _stated(box: Box) -> Iterator[str]:
    """Yield in lower case what the box says that it waits for, outside its spans of code."""
    for number, raw in enumerate((box.text, *box.body)):
        line = unicodedata.normalize("NFKC", raw).lower()
        line = re.sub(r"`[^`\s(]*+[\s(][^`]*+`", "", line)
        found = _BRACKETED.findall(line)
        if not found and number and (field := _FIELD.match(line)):
            found = [field.groups()]
        if not found and number <= box.wrapped:
            found = _PHRASE.findall(line)
        for _, text in found:
            yield text.strip("_) ")


def _is_read_already(text: str, item: Item) -> bool:
    """Return whether the item's dialect has taken a dependency from this text."""
    words = re.findall(r"[\w./-]*\w", text)
    return any(name.lower() in (text, *words) for name in item.after)


def _name(item: Item) -> str:
    """Return the item's id or label in lower case, or else an id with which its title begins."""
    if name := item.key or item.label:
        return name.lower()
    found = _LEADING_ID.match(item.title.lower())
    return found[1] if found else ""


def _names(items: Sequence[Item]) -> dict[str, list[int]]:
    """Return the items that each id or title stands for."""
    names: dict[str, list[int]] = {}
    for index, item in enumerate(items):
        for name in {_name(item), item.title.lower()}:
            names.setdefault(name, []).append(index)
    return names


def _lineage(items: Sequence[Item], index: int | None) -> Iterator[int]:
    while index is not None:
        yield index
        index = items[index].parent


def _can_follow(items: Sequence[Item], index: int, other: int, is_ordered: bool) -> bool:
    """Return whether one item can wait for the other, given the list's own order and nesting."""
    if items[other].optional or (is_ordered and other > index):
        return False
    return other not in _lineage(items, index) and index not in _lineage(items, other)
