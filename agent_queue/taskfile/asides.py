"""Recognises boxes that speak about a list and are no work: a key to its marks, and a summary.

No rule here asks whether a box is ticked, so a list is read alike before and after a tick.
"""

import re

from agent_queue.core.numbering import without_likely_number
from agent_queue.taskfile.headings import numbered_headings
from agent_queue.taskfile.outline import Box, Outline

_KEY_LABEL = re.compile(
    r"(?:\w+ ){0,2}"
    r"(?:legend|key|notation|markers?|marks|symbols|indicators|conventions?|status(?:es)?|states)"
    r"|key to .*|how to (?:read|use) .*"
)
_STATE = re.compile(
    r"(?:task |means )?(?:open|to ?do|pending|planned|not (?:yet )?(?:started|done)|incomplete"
    r"|queued|in progress|under ?way|wip|started|partial(?:ly \w+)?|(?:in|needs) review|blocked"
    r"|on hold|done|finished|completed?|skipped|deferred|cancell?ed|optional|required)"
    r"(?: tasks?| items?)?"
)
_IN_A_LIST = re.compile(r"\s*$|[-*+]\s")
_SUMMARY_LABEL = re.compile(
    r"(?:(?:overall|current|task|phase|project|implementation|completion|progress|status) )*"
    r"(?:progress|summary|overview|status|tracker|tracking)|at a glance"
)


def set_aside(outline: Outline) -> None:
    """Move the boxes of a key and of a summary to the lines that the outline passes over."""
    hide(outline, _key(outline), "it is part of a key to the marks")
    hide(outline, _summary(outline), "it sums up other boxes")


def hide(outline: Outline, boxes: list[Box], why: str) -> None:
    hidden = set(boxes)
    outline.boxes = [box for box in outline.boxes if box not in hidden]
    outline.hidden += [(box.line, why) for box in boxes]


def outside_the_sections(outline: Outline) -> list[Box]:
    sections = numbered_headings(outline).keys()
    return [box for box in outline.boxes if sections.isdisjoint(box.headings)]


def _words(text: str) -> str:
    """Return the words of a text in lower case, without signs or leading numbers."""
    return " ".join(re.findall(r"[^\W_]+", text.lower())).lstrip("0123456789 ")


def _first_phrase(text: str) -> str:
    phrases = map(_words, re.split(r"[:=(/,&+—–]| - ", text))
    return next(filter(None, phrases), "")


def _runs(outline: Outline) -> list[list[Box]]:
    """Return the runs of top boxes that have no children, and no text or header between them."""
    runs: list[list[Box]] = []
    for box in outline.boxes:
        if box.parent or box.children:
            continue
        if runs and all(map(_IN_A_LIST.match, outline.lines[runs[-1][-1].end : box.line - 1])):
            runs[-1].append(box)
        else:
            runs.append([box])
    return runs


def _key(outline: Outline) -> list[Box]:
    """Return the boxes that only say what their marks mean.

    A label is not enough, since "Legend" may be a feature.
    """
    found = []
    for run in _runs(outline):
        bare = [box for box in run if _STATE.fullmatch(_words(box.text))]
        label = _first_phrase(_line_above(outline, run[0].line))
        if _KEY_LABEL.fullmatch(label) and _is_a_key(run, label):
            found += run
        elif len(bare) > 1:
            found += bare
    return found


def _is_a_key(run: list[Box], label: str) -> bool:
    """Return whether the boxes mostly name states, or show the two usual marks and some others."""
    odd = [box.mark for box in run if box.mark.lower() not in ("", "x")]
    states = sum(bool(_STATE.fullmatch(_first_phrase(box.text))) for box in run)
    if 2 * states > len(run):
        return True
    # Without a word for a state, only the plainest label is sure.
    is_each_mark_once = len(set(odd)) == len(odd) == len(run) - 2
    return is_each_mark_once and (states > 0 or (bool(odd) and "legend" in label))


def _line_above(outline: Outline, line: int) -> str:
    above = (outline.lines[index] for index in reversed(range(line - 1)))
    return next(filter(str.strip, above), "")


def _summary(outline: Outline) -> list[Box]:
    """Return the boxes under a header such as "Progress", if the work is plainly in other boxes.

    Some plans keep all their tasks under such a header.
    """
    labels = {
        heading
        for heading in outline.headings
        if _SUMMARY_LABEL.fullmatch(_first_phrase(heading.text))
    }
    if not labels:
        return []

    numbered = numbered_headings(outline).keys()
    inside = []
    outside = []
    for box in outline.boxes:
        if labels.isdisjoint(box.headings) or not numbered.isdisjoint(box.headings):
            outside.append(box)
        else:
            inside.append(box)
    if len(outside) <= len(inside):
        return []

    def is_numbered(box: Box) -> bool:
        return without_likely_number(box.text) != box.text or not numbered.isdisjoint(box.headings)

    sections = {_first_phrase(heading.text) for box in outside for heading in box.headings}
    repeats = sum(_first_phrase(box.text) in sections for box in inside)
    if 2 * repeats > len(inside):
        return inside
    if 2 * sum(map(is_numbered, outside)) > len(outside) and not any(map(is_numbered, inside)):
        return inside
    return []
