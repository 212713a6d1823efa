"""Names the lines at which a plan's own words disagree with how it was read.

The dialects go by boxes and headings. Authors also say in passing what is done, what is work and
what comes first. Such words are too unsure to act on, so each caution leaves the reading as it is.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import not_now, ordering, statuses, units
from agent_queue.taskfile.headings import (
    COUNTED,
    IN_TURN,
    is_numbered,
    numbered_headings,
    steps_by_parent,
)
from agent_queue.taskfile.outline import FIELD, LABEL, Heading, Note, Outline

_WORDS_OF_A_SENTENCE = 4  # A shorter heading, such as "In progress", is often left empty.
# Code, a quotation, or a label in the middle of a sentence says nothing about the task's state.
_QUOTED = re.compile(r'`[^`]*+`|"[^"]*+"|(?<=[a-z,] )\[\w++\](?= [a-z])')
_OVER = (
    rf"{statuses.DONE_WORD}|fixed|resolved|skipped|deferred|postponed|cancell?ed|dropped|obsolete"
    r"|superseded|blocked(?! by)|on hold|won'?t ?(?:do|fix)|not needed|no longer needed|n/a"
    r"|out of scope"
)
# Such a word is a state, and no part of a sentence, if punctuation sets it off.
_SAYS_OVER = re.compile(
    rf"[{statuses.DONE_SIGNS}❌][\ufe0f*_ ]*(?:$|[(\d])"
    rf"|^[\W\d]{{0,12}}[{statuses.DONE_SIGNS}❌]"
    r"|\s[*_]{0,2}(?:DONE|FIXED|COMPLETED)[*_.!]*$"
    rf"|(?i:(?:^|[(\[{statuses.DONE_SIGNS}❌]|\s[-–—]+\s|status\W{{0,3}}:|\*\*)[\ufe0f*_ ]{{0,4}}"
    rf"(?:(?:already )?(?:{_OVER})[*_]{{0,2}}"
    r"(?:[.!]?$|\s?[:;)\](]|\s[-–—]|\s\d+[-/]\d|\s(?:in|by|via|to|until)\s)|moved to\b))"
)
_SAYS_UNFINISHED = re.compile(
    r"(?i)(?:[(\[]|\s[-–—]+\s)[*_]{0,2}"
    r"(?:partial(?:ly \w+)?|in progress|wip|to ?do|not (?:yet )?(?:done|started|implemented))"
    r"[*_]{0,2}(?:$|[:;)\]]|\s[-–—])"
)
_FOREIGN_STATUS = re.compile(
    r"(?i)\W*(?:[状狀][态態]|ステータス|상태|estado|statut|état|stato|статус)[*_ ]*[:：]"
)
_DONE_LABEL = re.compile(rf"(?:already |recently )?(?:{statuses.DONE_WORD})(?: tasks| work)?")
_WORK_LABEL = re.compile(
    r"(?:(?:open|known|remaining|pending|outstanding|planned|other|current|implementation) )?"
    r"(?:to ?dos?|tasks|backlog|bugs|issues|work|action items)"
    r"|remaining|(?:up )?next(?: steps| up)?|in progress|(?:high|medium|low) priority"
)
REPEATS = re.compile(r"(?:immediate )?next steps")
_NO_WORK_LABEL = re.compile(
    r"(?:\w+ ){0,3}(?:checklist|template)|(?:task |entry )?(?:example|format)|how to use.*"
    r"|(?:manual |final )?verification|expected (?:outcomes?|results)|prerequisites"
)
_NUMBER = re.compile(r"\W*\d+(?:[.)]|(?:\.\d+)+\.)\s")  # "1.2 Cart" may be a release.
_ORDER_HEADING = re.compile(
    r"(?i)\b(?:(?:execution|implementation|dependency|suggested|recommended) (?:order|sequence)"
    r"|critical path|task dependencies|dependencies between|dependency graph)\b"
)
_STATES_ORDER = re.compile(
    rf"{_ORDER_HEADING.pattern}|\bdepends? on (?:task|phase|step|#?[a-z]{{0,4}}-?\d)"
    r"|\bin (?:this |strict )?order\b(?! to| of| for)|\btop to bottom\b"
)


def about(outline: Outline, items: Sequence[Item]) -> list[Note]:
    """Return a note on each line whose state or whose being a task is in doubt."""
    return [
        *_disputed_states(outline, items),
        *_open_in_done_tasks(outline, items),
        *_unread_statuses(outline, items),
        *_doubtful_tasks(outline, items),
        *_work_without_boxes(outline, items),
        *_steps_without_boxes(outline, items),
        *_empty_headings(outline, items),
    ]


def _disputed_states(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each task whose own text, headings or plan give it another state than it has."""
    done = {heading for heading in outline.headings if _is_done(outline, heading)}
    parts = [each for each in outline.headings if each.path[1:]]
    with_done_parts = {each.path[-2] for each in parts if COUNTED.match(each.text)}
    with_done_parts -= {each.path[-2] for each in parts if each not in done}
    whole = _line_that_closes_the_plan(outline, items)
    boxes = {box.line: box for box in outline.boxes}
    headings = {heading.line for heading in outline.headings}
    for item in items:
        said = []
        if box := boxes.get(item.line):
            said = [box.text, *(line for line in box.body if FIELD.match(line.strip()))]
        elif item.line in headings:
            said = [item.title]
        said = [_QUOTED.sub("code", line).strip() for line in said]

        if item.state == "done" and any(map(_SAYS_UNFINISHED.search, said)):
            yield item.line, "it counts as done, though its text says that it is unfinished"
        if item.state != "open":
            continue
        if any(map(_SAYS_OVER.search, said)):
            yield item.line, "queued, though its text says that it is done or put off"
        elif above := done.intersection(outline.enclosing(item.line)):
            line = max(heading.line for heading in above)
            yield item.line, f"queued, though the section at line {line} is marked as done"
        elif box and box.headings and box.headings[-1] in with_done_parts:
            yield item.line, "queued, though each part of its section is marked as done"
        elif whole:
            yield item.line, f"queued, though line {whole} says that the plan is done"


def _open_in_done_tasks(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each open box in the checklist of a task that is done."""
    of_done = {
        line for item in items if item.state == "done" for line in item.boxes if line != item.line
    }
    for box in outline.boxes:
        if box.line in of_done and not box.mark:
            yield box.line, "not queued: it is open, but the task that it is part of is done"


def _unread_statuses(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each status in another language, in an open task that has no box to go by."""
    for item in items:
        if item.state != "open" or item.boxes or item.slot:
            continue
        for line in range(item.line + 1, item.end + 1):
            if _FOREIGN_STATUS.match(outline.lines[line - 1]):
                yield line, "queued, since this status is not read: write `Status: done` if so"


def _is_done(outline: Outline, heading: Heading) -> bool:
    """Return whether the heading, or a status right under it, says that its section is done."""
    if heading.mark == "x":
        return True
    if _DONE_LABEL.fullmatch(" ".join(not_now.phrases(heading.text)).strip()):
        return True
    # A leading tick is often only an ornament, as in "✅ Tasks".
    if units.DONE_HEADING.search(heading.text.lstrip(statuses.DONE_SIGNS)):
        return True
    return any(map(_is_a_done_status, heading.prose[:3]))


def _is_a_done_status(line: str) -> bool:
    field = FIELD.match(line.lstrip("> "))
    return bool(field and field["name"].lower() == "status" and statuses.is_done(field["value"]))


def _line_that_closes_the_plan(outline: Outline, items: Sequence[Item]) -> int | None:
    """Return the line of a status that says "done" above the plan's first section and task."""
    starts = [each.line for each in outline.headings if each.path] + [each.line for each in items]
    for number, line in enumerate(outline.lines[: min(starts, default=1) - 1], 1):
        if _is_a_done_status(line):
            return number
    return None


def _doubtful_tasks(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each open box that stands apart from the plan's work, and may only speak about it."""
    phases = numbered_headings(outline).keys()
    has_phases = len(phases) > 1 and any(phases & set(box.headings) for box in outline.boxes)
    to_do = {item.line for item in items if item.state == "open"}
    # Headings that count, as "Gate 0" and "Gate 1" do, are phases by another name.
    counted = {each: found for each in outline.headings if (found := COUNTED.match(each.text))}
    words = Counter(found["word"] for found in counted.values())
    in_turn = {*phases, *(each for each, found in counted.items() if words[found["word"]] > 1)}
    apart = []
    for box in outline.boxes:
        labels = [*(heading.text for heading in box.headings), box.label]
        nearest = [label for label in labels[-2:] if not IN_TURN.match(label)]
        is_no_work = any(not_now.names(_NO_WORK_LABEL, label) for label in nearest)
        is_outside = has_phases and in_turn.isdisjoint(box.headings)
        if is_no_work or (is_outside and not _lists_more_work(labels)):
            apart.append(box)
    # A file that is nothing but a checklist has no other work.
    with_boxes = {heading for box in outline.boxes for heading in box.headings}
    is_all_boxes = all(heading in with_boxes for heading in outline.headings if heading.path)
    if is_all_boxes and len(apart) == len(outline.boxes):
        return
    for box in apart:
        if box.line in to_do:
            yield box.line, "queued, though it may only check or repeat the work: tick it if so"


def _lists_more_work(labels: Sequence[str]) -> bool:
    """Return whether a label names work of its own. Beside phases, "Next steps" repeats theirs."""
    return any(
        IN_TURN.match(label)
        or (not_now.names(_WORK_LABEL, label) and not not_now.names(REPEATS, label))
        for label in labels
    )


def _work_without_boxes(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each plain bullet that is in no task, under a header or label such as "To do"."""
    taken = lines_of(items)
    taken.update(box.line for box in outline.boxes)
    taken.update(line for line, _ in outline.hidden)
    taken.update(outline.bullets_of_work())
    headings = {heading.line: heading for heading in outline.headings}
    bullets = set(outline.plain_bullets())
    is_work = False
    for number, line in enumerate(outline.lines, 1):
        if number in headings:
            path = [heading.text for heading in headings[number].path]
            if not path and not items:  # Above tasks, the bullets under a title are its rules.
                path = [outline.title]
            is_work = any(not_now.names(_WORK_LABEL, text) for text in path[-1:])
            is_work = is_work and not not_now.is_said_by(path) and not IN_TURN.match(path[-1])
        elif number in taken:
            continue
        elif number in bullets:
            if is_work and not re.search(rf"~~|[{statuses.DONE_SIGNS}]|^\W*(?i:none)\b", line):
                yield number, "it is listed as work, but has no box: write `- [ ]`"
        elif label := LABEL.fullmatch(line.rstrip()):
            is_work = not_now.names(_WORK_LABEL, label["text"])


def _steps_without_boxes(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each numbered heading that has no task, though most of those beside it have."""
    covered = {heading for item in items for heading in outline.enclosing(item.line)}
    covered.update(heading for box in outline.boxes for heading in box.headings)
    covered.update(numbered_headings(outline))
    for steps in steps_by_parent(outline).values():
        bare = [heading for heading in steps if heading not in covered]
        if 2 * len(bare) > len(steps):
            continue
        for item in units.by_heading(outline, bare):
            if item.state == "open":
                yield item.line, "a heading with no boxes, in a list of boxes"


def _empty_headings(outline: Outline, items: Sequence[Item]) -> Iterator[Note]:
    """Yield each heading that is a whole sentence with nothing under it, between open boxes."""
    to_do = {item.line for item in items if item.state == "open"}
    boxes = [box.line for box in outline.boxes if box.line in to_do]
    if not boxes:
        return
    for heading, following in pairwise(outline.headings):
        is_empty = not any(map(str.strip, outline.lines[heading.line : following.line - 1]))
        is_among = boxes[0] < heading.line < boxes[-1] and heading.mark is None
        is_sentence = len(heading.text.split()) >= _WORDS_OF_A_SENTENCE
        if is_empty and is_among and is_sentence and following.level <= heading.level:
            yield heading.line, "a heading with nothing under it: give it a box if it is work"


def about_order(outline: Outline, items: Sequence[Item], order: str) -> list[Note]:
    """Return the first line that asks for an order which the tasks may not have."""
    to_do = [item for item in items if item.state == "open"]
    if len(to_do) < 2:
        return []
    above = {heading for item in to_do for heading in outline.enclosing(item.line)}
    taken = lines_of(items)

    lines = []
    if order == "sequential":
        why = ordering.NOT_READ
        apart = [each for each in outline.headings if each.path and each not in above]
        lines = [each.line for each in apart if _ORDER_HEADING.search(each.text)]
        lines = [line for line in lines if line not in taken]
    elif not any(item.follows or item.after or item.after_ids for item in items):
        why = "it suggests an order, which is not followed: give --order sequential"
        turns = [each for each in above if IN_TURN.match(each.text) or _NUMBER.match(each.text)]
        if len(turns) > 1:
            lines = [heading.line for heading in turns]
        numbered = [item.line for item in to_do if is_numbered(outline, item)]
        if len(numbered) > 1:
            lines += numbered
        for number, line in enumerate(outline.lines, 1):
            if number not in taken and _STATES_ORDER.search(line):
                lines.append(number)
    return [(min(lines), why)] if lines else []
