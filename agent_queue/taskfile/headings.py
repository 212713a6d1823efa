"""Finds the headings that a plan numbers, such as `Phase 2:`, `US-3` or `2.1 Store`."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import PurePosixPath

from agent_queue.core import numbering
from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import not_now, units
from agent_queue.taskfile.outline import Heading, Outline

_NO_RANGE = r"(?![-–]\d+ (?-i:[a-z]))"  # The dash in "Stage 6-7 notes" begins no title.
NUMBERED = re.compile(rf"(?i)[\W\d]*(?:{numbering.LABEL}){_NO_RANGE}[*\]]*(?:\s*[:.(—–-]|$)")
_NEARLY_NUMBERED = re.compile(rf"(?i)[\W\d]*(?:{numbering.LABEL})[*\]]*\s")
IN_TURN = re.compile(
    r"(?i)\W*(?:phase|fase|stage|step|sprint|week|day|wave|iteration|milestone)"
    r"\s*(?:\d+|\b[a-z]|\b[ivx]+)\b"
)
COUNTED = re.compile(r"[\W_]*(?P<name>(?P<word>[^\W\d_]+) ?(?P<number>\d{1,4}(?:\.\d+)?))(?!\d)")
_NUMBERED_BOX = re.compile(r"\s*\d+[.)]\s")
_A_PLAN = re.compile(r"(?i)plan|to-?do|task|roadmap")
_PREFIXES = {"us": "story", "m": "milestone", "t": "task"}
_FINEST_FIRST = ("story", "task", "milestone", "phase", "stage", "step")
STEP = re.compile(
    r"(?i)[\W_]*(?:[a-z]+ )?(?P<number>\d+(?:\.\d+)+[a-z]?\b|\d+(?=[.):]))[\W_]*(?P<title>.*)"
)


def is_numbered(outline: Outline, item: Item) -> bool:
    """Return whether a box says which turn it has, as `1. [ ]` and `[ ] Step 1:` do."""
    if _NUMBERED_BOX.match(outline.lines[item.line - 1]):
        return True
    found = IN_TURN.match(item.title)
    return bool(found and re.match(r"[*_]*\s*[:.)—–-]", item.title[found.end() :]))


def word_of(found: re.Match[str]) -> str:
    """Return what a numbered heading calls its section, such as "story" for `US-3`."""
    word = (found["prefix"] or found["word"]).lower()
    return _PREFIXES.get(word, word)


def numbered_headings(outline: Outline) -> dict[Heading, re.Match[str]]:
    """Return the numbered headings of the finest kind, which is likeliest the unit of work."""
    found = all_numbered(outline)
    word = min(map(word_of, found.values()), key=_FINEST_FIRST.index, default=None)
    return {heading: match for heading, match in found.items() if word_of(match) == word}


def all_numbered(outline: Outline) -> dict[Heading, re.Match[str]]:
    """Return each heading that is numbered, apart from the file's title, with its match."""
    headings = outline.headings[1:] if outline.title else outline.headings
    numbered = {heading: found for heading in headings if (found := NUMBERED.match(heading.text))}
    # The plan's criteria may be grouped under the names of its phases once more.
    own = {
        heading: found
        for heading, found in numbered.items()
        if not any(not_now.is_about_the_plan(each.text) for each in heading.path[:-1])
    }
    return own or numbered


def steps_by_parent(outline: Outline) -> dict[tuple[Heading, ...], list[Heading]]:
    """Return the headings that begin with a number, grouped by the headings around them."""
    groups: dict[tuple[Heading, ...], list[Heading]] = {}
    for heading in outline.headings:
        if heading.path and STEP.match(heading.text):
            groups.setdefault(heading.path[:-1], []).append(heading)
    return groups


def repeated_as_boxes(outline: Outline) -> set[Heading]:
    """Return the sections that have numbered steps, each of which is a later box too."""
    boxes = {box.text: box.line for box in outline.boxes}
    return {
        around[-1]
        for around, steps in steps_by_parent(outline).items()
        if around and all(boxes.get(step.text, 0) > step.line for step in steps)
    }


def nearly_numbered(outline: Outline, items: list[Item]) -> list[tuple[int, str]]:
    """Return the line of each heading that only lacks punctuation to be one of these tasks."""
    words = {word_of(found) for found in numbered_headings(outline).values()}
    inside = lines_of(items)
    with_boxes = {heading for box in outline.boxes for heading in box.headings}
    notes = []
    for heading in outline.headings:
        if not heading.path or heading.line in inside or heading in with_boxes:
            continue
        if heading.mark == "x" or units.DONE_HEADING.search(heading.text):
            continue
        found = _NEARLY_NUMBERED.match(heading.text)
        if found and word_of(found) in words and not NUMBERED.match(heading.text):
            notes.append((heading.line, "a heading is a task only with a colon after its number"))
    return notes


def is_called_a_plan(outline: Outline) -> bool:
    return bool(_A_PLAN.search(f"{PurePosixPath(outline.name).stem} {outline.title}"))


def counts_upwards(run: Iterable[re.Match[str] | None]) -> bool:
    """Return whether three or more matches of `COUNTED` count from 0 or 1, and skip no number."""
    numbers = [float(found["number"]) for found in run if found]
    is_steady = all(0 < after - before <= 1 for before, after in pairwise(numbers))
    return len(numbers) > 2 and numbers[0] <= 1 and is_steady
