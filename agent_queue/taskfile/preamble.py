"""Finds what a list says to all of its tasks, such as its rules."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile.outline import Heading, Outline

_RULES = re.compile(
    r"(?i)\b(rules?|conventions?|constraints?|guidelines?|guardrails?|principles?|standards?"
    r"|notes?|definition of done|out of scope|non-goals?)\b"
)


def of(outline: Outline, items: Sequence[Item]) -> tuple[str, ...]:
    """Return the list's opening text and its sections of rules, one passage for each section.

    Any section without tasks counts if it comes before the first task. A later one counts only if
    its heading says that it holds rules or notes.
    """
    if not items:
        return ()
    first_task = min(item.line for item in items)
    first_heading = outline.headings[0].line if outline.headings else len(outline.lines) + 1
    passages = ["\n".join(outline.lines[outline.body_start : min(first_task, first_heading) - 1])]

    for heading in sections(outline, items):
        if heading.path:
            passages.append("\n".join([f"{heading.text}:", *heading.prose]))
        else:
            passages.append(_title_prose(heading, outline, first_task))
    return tuple(passage.strip() for passage in passages if passage.strip())


def sections(outline: Outline, items: Sequence[Item]) -> Iterator[Heading]:
    """Yield the headings whose text is given to every task."""
    # The prose of a heading above tasks is given to those tasks alone.
    above_tasks = {heading for item in items for heading in outline.enclosing(item.line)}
    starts = sorted((item.line, item.end) for item in items)
    for heading in outline.headings:
        if not heading.prose or heading in above_tasks or _is_in_a_task(heading, starts):
            continue
        if not heading.path or heading.line < starts[0][0] or _is_of_rules(heading, above_tasks):
            yield heading


def _is_of_rules(heading: Heading, above_tasks: set[Heading]) -> bool:
    """Return whether the heading is of rules for the whole list, and not for one of its parts."""
    is_general = above_tasks.isdisjoint(heading.path)
    return is_general and any(_RULES.search(each.text) for each in heading.path)


def _is_in_a_task(heading: Heading, spans: Sequence[tuple[int, int]]) -> bool:
    """Return whether the heading lies in one of the tasks, whose sorted lines `spans` has."""
    before = bisect_left(spans, (heading.line + 1, 0))
    return before > 0 and spans[before - 1][1] >= heading.line


def _title_prose(title: Heading, outline: Outline, first_task: int) -> str:
    """Return the text under the file's title, without a table that is the list itself."""
    if outline.lines[first_task - 1].lstrip().startswith("|"):
        return "\n".join(line for line in title.prose if not line.lstrip().startswith("|"))
    return "\n".join(title.prose)
