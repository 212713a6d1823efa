"""Finds the work of a plan that has no boxes, and lists it in plain or numbered bullets.

Any document has bullets. So they count only under a header that names work, or in a file that
calls itself a list of work and has nothing else.
"""

import re
from pathlib import PurePosixPath

from agent_queue.taskfile import cautions, not_now, statuses
from agent_queue.taskfile.outline import Heading, Note, Outline

Lists = dict[Heading | None, list[int]]

_THE_WORK = re.compile(
    r"(?:(?:open|remaining|pending|outstanding|planned|current|implementation) )?"
    r"(?:to ?dos?|tasks|task list|backlog|action items)"
    r"|(?:remaining|planned|outstanding) work|(?:high|medium|low) priority|steps|phases"
    r"|implementation (?:steps|order|phases)|(?:what s )?not yet implemented"
)
# A document of any kind may end with a few of these.
_MORE_WORK = re.compile(
    r"(?:(?:open|known) )?(?:bugs|issues)|(?:up )?next(?: steps| up)?|follow ups?|remaining"
)
_A_LIST_OF_WORK = re.compile(r"(?i)\b(?:to[ -]?dos?|tasks|backlog|roadmap)\b")
_A_TO_DO_LIST = re.compile(r"(?i)(?<![a-z])(?:to[ _-]?dos?|tasks)(?![a-z])")
_NO_STEPS = re.compile(
    r"(?i)\b(?:repro\w*|how to|usage|rules|notes|principles|taken|done|completed|finished)\b"
)
_VERSION = re.compile(r"(?i)\W*(?:v|version |release )\d")
_MARKER = re.compile(r"(?:\d+[.)]|\S)\s*")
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


def _is_work(outline: Outline, section: Heading | None) -> bool:
    if section is None:
        return bool(_A_LIST_OF_WORK.search(f"{PurePosixPath(outline.name).stem} {outline.title}"))
    # Other subheadings may be tasks themselves, whose bullets are details.
    if section.path[1:] and (_VERSION.match(section.text) or not_now.is_said_by([section.text])):
        return _is_work(outline, section.path[-2])
    return not_now.names(_THE_WORK, section.text) or not_now.names(_MORE_WORK, section.text)


def _lists_of_work(outline: Outline) -> Lists:
    lists = _lists(outline)
    work = {head: lines for head, lines in lists.items() if _is_work(outline, head)}
    if not _A_TO_DO_LIST.search(PurePosixPath(outline.name).stem):
        return work
    return {
        head: lines
        for head, lines in lists.items()
        if head in work or _are_steps(outline, head, lines, is_alone=len(lists) == 1)
    }


def _are_steps(outline: Outline, head: Heading | None, lines: list[int], is_alone: bool) -> bool:
    """Return whether a list in a TODO file is numbered, and is its only one or is called steps."""
    if head is None or not all(outline.lines[line - 1][0].isdigit() for line in lines):
        return False
    if _NO_STEPS.search(head.text) or not_now.are_criteria([head.text]):
        return False
    return is_alone or bool(re.search(r"(?i)\bsteps\b", head.text))


def first_step(outline: Outline) -> list[Note]:
    """Return a note on the only numbered list of a file in which we found no task.

    Of several, the first is as likely to be rules as work, so none is named.
    """
    numbered = [lines for lines in _lists(outline).values() if are_numbered(outline, lines)]
    if len(numbered) != 1:
        return []
    first = next(line for line in numbered[0] if are_numbered(outline, [line]))
    return [(first, "it is numbered, but has no box: write `1. [ ]` if it is work")]


def of_work(outline: Outline) -> list[int]:
    """Return the lines of the bullets that are tasks."""
    return [line for lines in _lists_of_work(outline).values() for line in lines]


def notes(outline: Outline) -> list[Note]:
    """Return the first line of each list that is no work, or that may repeat other work."""
    work = _lists_of_work(outline)
    found = []
    for head, lines in _lists(outline).items():
        if head not in work:
            found.append((lines[0], "not queued: no header such as `Tasks` is above this list"))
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
