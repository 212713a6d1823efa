"""Recognises headers which say that what stands under them is no work for an agent now."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from agent_queue.core.tasklists.items import Item

_THINGS = (
    r"(?: (?:work|tasks?|items?|ideas?|features?|enhancements?|improvements?|plans?"
    r"|considerations?|phases?|scope|extensions?|directions?|releases?|versions?|roadmap|backlog"
    r"|goals?|proposals?|stories))*"
)
PUT_OFF = (
    r"future|post (?:mvp|launch|v\d+)|later|someday|maybe|icebox|parking lot|parked|postponed"
    r"|deferred|declined|rejected|dropped|abandoned|cancell?ed|won ?t ?(?:do|fix|have|implement)"
    r"|not (?:now|planned|doing)|out of scope|not in scope|non goals?"
)
_NOT_NOW = re.compile(
    rf"(?:(?:possible|potential|explicitly|for) )?(?:{PUT_OFF}|on hold){_THINGS}"
    r"(?: (?:for|to|until) .*)?"
)
_SIGN_OFF = re.compile(
    r"(?:(?:final|human|manual|owner|stakeholder|release) )?sign ?offs?(?: checklist| required)?"
    r"|(?:human|stakeholder|owner) (?:approvals?|review)|approvals? required"
)
_ADVICE = re.compile(
    r"(?:(?:common|known) )?(?:pitfalls|gotchas|anti ?patterns)(?: to avoid)?"
    r"|(?:common )?(?:mistakes|things|what) to avoid|what not to do|guiding principles|ground rules"
)
_ABOUT_THE_PLAN = re.compile(
    r"(?:\w+ ){0,2}(?:(?:success|acceptance|exit|completion) criteria|success metrics)"
    r"|acceptance|definition of done|done when|open questions"
)
_CRITERIA = re.compile(
    r"(?i)\b(criteria|success metrics|definition of done|done when|open questions"
    r"|(deliver\w+|review) checklist)\b"
)


@lru_cache(maxsize=256)
def phrases(header: str) -> list[str]:
    """Return the header's phrases, in lower case and without signs or leading numbers.

    A pattern must match a whole phrase, since "Deferred loading" is a feature.
    """
    parts = re.split(r"[:()\[\]/&,—–]| - | and ", header.lower())
    return [" ".join(re.findall(r"[^\W_]+", part)).lstrip("0123456789 ") for part in parts]


def names(pattern: re.Pattern[str], header: str) -> bool:
    """Return whether the pattern matches a whole phrase of the header."""
    return any(map(pattern.fullmatch, phrases(header)))


def _is_put_off(header: str) -> bool:
    return names(_NOT_NOW, header)


def _is_advice(header: str) -> bool:
    """Return whether the whole header names advice, since "Docs: gotchas" is work."""
    return all(map(_ADVICE.fullmatch, filter(None, phrases(header)))) and any(phrases(header))


def _is_sign_off(header: str) -> bool:
    parts = phrases(header)
    return any(map(_SIGN_OFF.fullmatch, parts)) or parts in (["approval"], ["approvals"])


def is_said_by(headers: Iterable[str]) -> bool:
    """Return whether any of the headers puts work off, leaves it to a person, or names advice."""
    return any(_is_put_off(each) or _is_sign_off(each) or _is_advice(each) for each in headers)


def are_criteria(headers: Iterable[str]) -> bool:
    """Return whether any of the headers introduces criteria or questions, and not work."""
    return any(map(_CRITERIA.search, headers))


def hold(item: Item, headers: Sequence[str]) -> None:
    """Hold the item if one of the headers says "not now".

    What is put off blocks nothing. A sign-off is a gate for what follows it.
    """
    for header in headers:
        if _is_put_off(header):
            item.optional = True
            why = f'"{header}" says not now'
        elif _is_advice(header):
            item.optional = True
            why = f'"{header}" is advice'
        elif _is_sign_off(header):
            why = f'"{header}" is for a person'
        else:
            continue
        if item.state != "done":
            item.state = "held"
            item.held_because = why


def is_about_the_plan(header: str) -> bool:
    """Return whether the header surely introduces criteria or questions."""
    return names(_ABOUT_THE_PLAN, header)


def hold_remarks(labelled: Sequence[tuple[Item, Sequence[str]]]) -> None:
    """Hold the plan's own criteria and questions, if it has other boxes that are the work.

    Each item comes with the headers and the label above it.
    """
    if all(are_criteria(headers) or is_said_by(headers) for _, headers in labelled):
        return
    for item, headers in labelled:
        header = next(filter(is_about_the_plan, headers), None)
        if header is None:
            continue
        item.optional = True
        if item.state == "open":
            item.state = "held"
            item.held_because = f'"{header}" is about the plan, and is no task'


def keep_what_is_needed(items: Sequence[Item], exempt: Sequence[bool]) -> None:
    """Let a task wait for one that it names, even if that is put off, unless it is `exempt`."""
    named = {name.lower() for item in items if not item.optional for name in item.after}
    for item, is_exempt in zip(items, exempt, strict=True):
        if not is_exempt and named & {(item.label or "").lower(), (item.key or "").lower()}:
            item.optional = False
