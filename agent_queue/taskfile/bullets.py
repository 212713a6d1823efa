"""Finds the work of a plan that has no boxes, and lists it in plain or numbered bullets.

Any document has bullets. So they count only under a header that names work, or in a file that
calls itself a list of work and has nothing else but topics.
"""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from agent_queue.core.tasklists.items import Item, lines_of
from agent_queue.taskfile import cautions, not_now, statuses, units
from agent_queue.taskfile.headings import STEP
from agent_queue.taskfile.outline import Heading, Note, Outline

Lists = dict[Heading | None, list[int]]

_THE_WORK = re.compile(
    r"(?:(?:open|remaining|pending|outstanding|planned|current|implementation) )?"
    r"(?:to ?dos?|tasks|task list|backlog|action items)"
    r"|(?:tasks|to ?dos?) for (?:the |this )?(?:coder|developer|agent|mvp|release|v\d[\d ]*)s?"
    r"|(?:remaining|planned|outstanding) work|(?:high|medium|low) priority|steps|phases"
    r"|implementation (?:steps|order|phases)|(?:what s )?not yet implemented"
)
# A document of any kind may end with a few of these.
_MORE_WORK = re.compile(
    r"(?:(?:open|known) )?(?:bugs|issues)|(?:up )?next(?: steps| up)?|follow ups?|remaining"
)
_A_LIST_OF_WORK = re.compile(r"(?i)\b(?:to[ -]?dos?|tasks|backlog|roadmap)\b")
_A_TO_DO_LIST = re.compile(r"(?i)(?<![a-z])(?:to[ _-]?dos?|tasks)(?![a-z]|.app)")
_NO_WORK = re.compile(
    r"(?i)\b(?:repro\w*|how to|usage|rules|notes|principles|taken|done|completed|finished"
    r"|implemented|fixed|shipped|archived?|changelog|legend|questions|ideas|references|links)\b"
)
_OF_A_DESIGN = re.compile(
    r"(?i)\b(?:goals?|overview|summary|context|background|information|problem|approach|design|focus"
    r"|architecture|stack|files|decisions|conventions|constraints|guidelines|risks|status|criteria)\b"
)
_A_SENTENCE = re.compile(r"\w\S*(?: \W*\w\S*){3}")
_FIELD = re.compile(r"\W+(\w[\w ]*)[*_]*:")
_VERSION = re.compile(r"(?i)\W*(?:v|version |release )\d")
_MARKER = re.compile(r"(?:\d+[.)]+|\S)\s*")
_TICKED = re.compile(rf"\A[*_]*[{statuses.DONE_SIGNS}]|[{statuses.DONE_SIGNS}]\ufe0f?\s*\Z")
_NOTHING = re.compile(r"(?i)\W*(?:none|nothing|n/a|tbd)(?: yet| known)?\W*")
_OPENING_LINES = 3


def _lists(outline: Outline) -> Lists:
    """Return the lines of each section's plain bullets. None stands for the top of the file."""
    lists: Lists = {}
    for line in sorted(set(outline.plain_bullets()) - {box.line for box in outline.boxes}):
        if _NOTHING.fullmatch(outline.lines[line - 1]):
            continue
        path = outline.enclosing(line)
        lists.setdefault(path[-1] if path else None, []).append(line)
    return lists


def is_a_to_do_list(outline: Outline) -> bool:
    return bool(_A_TO_DO_LIST.search(PurePosixPath(outline.name).stem))


def _is_work(outline: Outline, section: Heading | None) -> bool:
    if section is None:
        return bool(_A_LIST_OF_WORK.search(f"{PurePosixPath(outline.name).stem} {outline.title}"))
    # Other subheadings may be tasks themselves, whose bullets are details.
    if section.path[1:] and (_VERSION.match(section.text) or not_now.is_said_by([section.text])):
        return _is_work(outline, section.path[-2])
    if is_a_to_do_list(outline) and re.search(r"(?i)\bsteps\b", section.text):
        return is_a_topic(section.path)
    return not_now.names(_THE_WORK, section.text) or not_now.names(_MORE_WORK, section.text)


def is_a_topic(path: tuple[Heading, ...]) -> bool:
    """Return whether no header above a list says that it is done, or is no work."""
    texts = [each.text for each in path]
    return not any(_NO_WORK.search(text) or units.DONE_HEADING.search(text) for text in texts)


def _lists_of_work(outline: Outline, by_topic: bool = False) -> Lists:
    lists = _lists(outline)
    if by_topic:
        return {head: lines for head, lines in lists.items() if not head or is_a_topic(head.path)}
    return {head: lines for head, lines in lists.items() if _is_work(outline, head)}


def first_step(outline: Outline) -> list[Note]:
    """Return a note on the only numbered list of a file in which we found no task.

    Of several, the first is as likely to be rules as work, so none is named.
    """
    numbered = [lines for lines in _lists(outline).values() if are_numbered(outline, lines)]
    if len(numbered) != 1:
        return []
    first = next(line for line in numbered[0] if are_numbered(outline, [line]))
    return [(first, "it is numbered, but has no box: write `1. [ ]` if it is work")]


def beside_boxes(outline: Outline, items: Sequence[Item]) -> list[Note]:
    """Return the first line of each list without boxes, if they are most of a to-do list.

    Those above the first box are its rules.
    """
    if not outline.boxes or not is_a_to_do_list(outline):
        return []
    taken = {*lines_of(items), *range(outline.boxes[0].line)}
    lists = [set(lines) - taken for lines in _lists_of_work(outline, by_topic=True).values()]
    if sum(map(len, lists)) <= len(outline.boxes):
        return []
    why = "not queued: most bullets of this list have no box; write `- [ ]` if they are work"
    return [(min(lines), why) for lines in lists if lines]


def of_work(outline: Outline, by_topic: bool) -> list[int]:
    """Return the lines of the bullets that are tasks."""
    return [line for lines in _lists_of_work(outline, by_topic).values() for line in lines]


def notes(outline: Outline, by_topic: bool) -> list[Note]:
    """Return the first line of each list that is no work, or is only guessed to be work."""
    work = _lists_of_work(outline, by_topic)
    found = []
    for head, lines in _lists(outline).items():
        if head not in work:
            found.append((lines[0], "not queued: no header such as `Tasks` is above this list"))
        elif not _is_work(outline, head) and by_topic:
            found.append((lines[0], "each bullet here is a task, since the file is a to-do list"))
        elif head and len(work) > 1 and not_now.names(cautions.REPEATS, head.text):
            found.append((lines[0], "this list is queued, though it may only repeat the work"))
        if head in work:
            found += _ticked_further_down(outline, lines)
    return found


def _ticked_further_down(outline: Outline, lines: list[int]) -> list[Note]:
    """Return the line of each open bullet whose first words a bullet with a tick repeats."""
    texts = {line: _MARKER.sub("", outline.lines[line - 1], count=1) for line in lines}
    openings = {line: tuple(re.findall(r"\w+", text)[:8]) for line, text in texts.items()}
    ticked = {openings[line]: line for line in lines if _TICKED.search(texts[line])}
    return [
        (line, "queued, though a line further down repeats it with a tick")
        for line in lines
        if ticked.get(openings[line], 0) > line and not _TICKED.search(texts[line])
    ]


def are_the_plan(outline: Outline) -> bool:
    """Return whether the bullets of work are beyond doubt what the file's author wants done."""
    lists = _lists_of_work(outline)
    count = sum(map(len, lists.values()))
    if count < 2:
        return False
    if any(_is_broken_up(outline, lines) for lines in lists.values()):
        return False
    if None in lists:  # Above sections, or among much text, bullets may be rules or remarks.
        text = [line for line in outline.lines if line[:1].strip() and not line.startswith("#")]
        has_sections = any(heading.path for heading in outline.headings)
        return not has_sections and len(text) - count <= _OPENING_LINES
    if any(head and not_now.names(_THE_WORK, head.text) for head in lists):
        return True
    return 2 * count > len(outline.plain_bullets())


def are_sorted_by_topic(outline: Outline) -> bool:
    """Return whether a TODO file is only bullets under topics, after a short opening.

    A header that is numbered or long, or has fields under it, is likelier a task itself.
    """
    lists = _lists(outline)
    if not is_a_to_do_list(outline) or None in lists or len(of_work(outline, by_topic=True)) < 2:
        return False
    names = [heading.text for heading in outline.headings if heading.path]
    if any(
        STEP.match(each) or _A_SENTENCE.search(each) or _OF_A_DESIGN.search(each) for each in names
    ):
        return False
    for lines in lists.values():
        names += {found[1] for line in lines if (found := _FIELD.match(outline.lines[line - 1]))}

    text = {number for number, line in enumerate(outline.lines, 1) if re.match(r"(?!\s).*\w", line)}
    text -= {*outline.plain_bullets(), *(heading.line for heading in outline.headings)}
    is_opening = len(text) <= _OPENING_LINES and max(text, default=0) < min(outline.plain_bullets())
    return is_opening and len(set(names)) == len(names)


def _is_broken_up(outline: Outline, lines: list[int]) -> bool:
    """Return whether text stands between the bullets, so that they may be of different kinds."""
    between = set(range(lines[0], lines[-1])).difference(lines)
    return any(outline.lines[line - 1][:1].strip() for line in between)


def are_numbered(outline: Outline, lines: list[int]) -> bool:
    return any(outline.lines[line - 1][0].isdigit() for line in lines)


def with_boxes(outline: Outline, lines: list[int]) -> str:
    """Return the file's text with a box on each of these bullets, ticked if it has a tick sign."""
    boxed = list(outline.lines)
    for line in lines:
        text = _MARKER.sub("", boxed[line - 1], count=1)
        box = "[x] " if _TICKED.search(text) else "[ ] "
        boxed[line - 1] = boxed[line - 1].removesuffix(text) + box + text
    return "\n".join(boxed)
