"""Headers that say that what stands under them is no work for an agent now."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from agent_queue.core.tasklists.items import Item

_THINGS = (
    r"(?: (?:work|tasks?|items?|ideas?|features?|enhancements?|improvements?|plans?|considerations?|phases?|scope"
    r"|extensions?|directions?|releases?|versions?|roadmap|backlog|goals?|proposals?|stories))*"
)
PUT_OFF = (
    r"future|post (?:mvp|launch|v\d+)|later|someday|maybe|icebox|parking lot|parked|postponed|deferred|declined"
    r"|rejected|dropped|abandoned|cancell?ed|won ?t ?(?:do|fix|have|implement)|not (?:now|planned|doing)"
    r"|out of scope|not in scope|non goals?"
)
_NOT_NOW = re.compile(
    rf"(?:(?:possible|potential|explicitly|for) )?(?:{PUT_OFF}|on hold){_THINGS}(?: (?:for|to|until) .*)?"
)
_SIGN_OFF = re.compile(
    r"(?:(?:final|human|manual|owner|stakeholder|release) )?sign ?offs?(?: checklist| required)?"
    r"|(?:human|stakeholder|owner) (?:approvals?|review)|approvals? required"
)
_CRITERIA = re.compile(
    r"(?i)\b(criteria|success metrics|definition of done|done when|open questions|(deliver\w+|review) checklist)\b"
)


@lru_cache(maxsize=256)
def _parts(header: str) -> list[str]:
    """A whole part must say it: "Deferred loading" is a feature."""
    parts = re.split(r"[:()\[\]/&,—–]| - | and ", header.lower())
    return [" ".join(re.findall(r"[^\W_]+", part)).lstrip("0123456789 ") for part in parts]


def _put_off(header: str) -> bool:
    return any(map(_NOT_NOW.fullmatch, _parts(header)))


def _is_sign_off(header: str) -> bool:
    return any(map(_SIGN_OFF.fullmatch, _parts(header))) or _parts(header) in (
        ["approval"],
        ["approvals"],
    )


def is_said_by(headers: Iterable[str]) -> bool:
    return any(_put_off(header) or _is_sign_off(header) for header in headers)


def are_criteria(headers: Iterable[str]) -> bool:
    return any(map(_CRITERIA.search, headers))


def hold(item: Item, headers: Sequence[str]) -> None:
    """What is put off blocks nothing. A sign-off is a gate for what follows it."""
    for header in headers:
        if _put_off(header):
            item.optional, why = True, f'"{header}" says not now'
        elif _is_sign_off(header):
            why = f'"{header}" is for a person'
        else:
            continue
        if item.state != "done":
            item.state, item.held_because = "held", why


def keep_what_is_needed(items: Sequence[Item], exempt: Sequence[bool]) -> None:
    """A task that names one that is put off must wait for it, unless that one is `exempt`."""
    named = {name.lower() for item in items if not item.optional for name in item.after}
    for item, is_exempt in zip(items, exempt, strict=True):
        if not is_exempt and named & {(item.label or "").lower(), (item.key or "").lower()}:
            item.optional = False
