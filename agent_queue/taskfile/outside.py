"""Names what stands outside a plan's tasks and may matter: a section, or another order.

These notes go by where text stands and by the plan's own ids, so they hold in any language.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, groupby, pairwise, product

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import not_now, ordering, preamble, units
from agent_queue.taskfile.headings import COUNTED
from agent_queue.taskfile.outline import MAX_LINE, Note, Outline

_MAX_MENTIONS = 40  # in one line
_JOINS = re.compile(r"(?i)[\s,/&+*`~–、-]*(?:and|or|to|through)?[\s*`]*")
# A word that is missing here only costs a needless note.
_TOGETHER = re.compile(r"(?i)paral|\[P\]|together|independent|concurrent|[并並]行|병렬|параллел")
_IN_TURN = re.compile(r"(?i)→|->|\b(?:depend(?:s|ing)?|after|before|then|sequential\w*)\b")


def sections(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each section that stands among headings which are tasks, and that no agent is shown."""
    starts = {item.line for item in items}
    tasks = [heading for heading in outline.headings if heading.line in starts]
    if not tasks:
        return
    parents = {task.path[:-1] for task in tasks if task.path[1:]}
    above = {heading for task in tasks for heading in task.path}
    taken = lines_of(items)
    shown = set(preamble.sections(outline, items))
    named = set()
    for heading in outline.headings:
        if not heading.prose or heading in above or heading in shown or heading.line in taken:
            continue
        apart = [each for each in heading.path if each not in above]
        if not apart or not_now.is_said_by(each.text for each in apart):
            continue
        top = apart[0]
        if units.DONE_HEADING.search(top.text):
            continue
        if tasks[0].line < top.line < tasks[-1].line or top.path[:-1] in parents:
            named.add(top.line)
    for line in sorted(named):
        yield line, "no agent is shown this section: number it like the tasks if it is work"


def most_of_the_text(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield where each stretch outside the tasks begins, if they are boxless and a small part."""
    taken = lines_of(items)
    if not items or any(item.boxes for item in items) or 3 * len(taken) >= len(outline.lines):
        return
    text = [number for number, line in enumerate(outline.lines, 1) if line.strip()]
    for is_taken, run in groupby(text, taken.__contains__):
        if not is_taken:
            first, *rest = run
            yield first, f"not queued, up to line {max([first, *rest])}: it is outside every task"


def orders(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each place that mentions open tasks or phases in a way that our order may not fit."""
    to_do = [index for index in ordering.leaves(items) if items[index].state == "open"]
    ids = {}
    phases: dict[str, int] = {}
    for index in to_do:
        item = items[index]
        for heading in outline.enclosing(item.line):
            if found := COUNTED.match(heading.text):
                phases.setdefault(found["name"].lower(), index)
        # A bare number may be anything.
        if item.label and re.search(r"[^\d.]", item.label):
            ids[item.label.lower()] = index

    taken = lines_of(items) | {heading.line for heading in outline.headings}
    text = {
        number: line[:MAX_LINE].lower()
        for number, line in enumerate(outline.lines, 1)
        if number not in taken and line.strip()
    }
    yield from _run_together(outline, items, text, ids)
    if any(item.follows for item in items):
        for names in (ids, phases):
            yield from _listed_otherwise(text, names)


def _mentions(text: dict[int, str], names: dict[str, int]) -> dict[int, list[re.Match[str]]]:
    """Return where each line mentions these names. Lines that mention none are left out."""
    if len(names) < 2:
        return {}
    choices = "|".join(map(re.escape, names))
    pattern = re.compile(rf"(?<![a-z0-9])(?:{choices})(?![a-z0-9]|\.\d)")
    found = {number: list(pattern.finditer(line)) for number, line in text.items()}
    return {number: each[:_MAX_MENTIONS] for number, each in found.items() if each}


def _run_together(
    outline: Outline, items: Sequence[Item], text: dict[int, str], ids: dict[str, int]
) -> Iterator[Note]:
    """Yield each line that relates two tasks of which neither waits for the other."""

    @cache
    def waits_for(index: int) -> set[int]:
        found = {index}
        pending = [index]
        while pending:
            item = items[pending.pop()]
            named = [ids[name.lower()] for name in item.after if name.lower() in ids]
            new = {*item.follows, *named} - found
            found |= new
            pending += new
        return found

    for number, mentions in _mentions(text, ids).items():
        line = text[number]
        around = " ".join([line, *(heading.text for heading in outline.enclosing(number))])
        with_ids = [part for part in line.split(". ") if any(each[0] in part for each in mentions)]
        if _TOGETHER.search(around) and not any(map(_IN_TURN.search, with_ids)):
            continue
        for one, other in _related(line, mentions):
            if ids[one] not in waits_for(ids[other]) and ids[other] not in waits_for(ids[one]):
                yield number, "it may order tasks that run together: write (after: x) on them if so"
                break


def _related(line: str, mentions: list[re.Match[str]]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of ids that a line relates. "C needs A, B" does not relate A to B."""
    groups = [[mentions[0][0]]]
    for before, mention in pairwise(mentions):
        if not _JOINS.fullmatch(" ".join(line[before.end() : mention.start()].split())):
            groups.append([])
        groups[-1].append(mention[0])
    if len(groups) == 1:
        yield from combinations(groups[0], 2)
    for group, following in pairwise(groups):
        yield from product(group, following)


def _is_a_chain(mentions: list[re.Match[str]]) -> bool:
    """Return whether an arrow leads from each to the next. "C needs A, B" lists no order."""
    gaps = [one.string[one.end() : other.start()] for one, other in pairwise(mentions)]
    return len(gaps) > 1 and all(re.search("[→⇒>]", gap) for gap in gaps)


def _listed_otherwise(text: dict[int, str], names: dict[str, int]) -> Iterator[Note]:
    """Yield each line, list or table that has most of these names once each, in another order."""
    mentions = _mentions(text, names)
    lists = [(number, found) for number, found in mentions.items() if _is_a_chain(found)]
    for _, run in groupby(enumerate(mentions), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        lists.append((numbers[0], [mentions[number][0] for number in numbers]))
    for number, found in lists:
        places = [names[mention[0]] for mention in found]
        is_whole = len(set(places)) == len(places) and 2 * len(places) > len(names)
        if is_whole and places != sorted(places):
            yield number, ordering.NOT_READ
