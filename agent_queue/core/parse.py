"""Values as people type them."""

import re
from typing import Literal, get_args

from agent_queue.core.errors import usage
from agent_queue.core.text import unique

Review = Literal["none", "auto", "agent", "person"]
PRIORITIES = {"low": 2, "normal": 5, "high": 8}
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


def parse_duration(text: str) -> float:
    """Return the seconds in a duration such as 90, 90s, 15m or 2h."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([smh]?)", text.strip().lower())
    if not found:
        raise usage(f"{text!r} is not a duration. Write 90, 90s, 15m or 2h.")
    return float(found[1]) * _SECONDS_IN[found[2]]


def parse_priority(value: str | int) -> int:
    """Return the level, from 1 to 10, of a priority that is given by name or by number."""
    text = str(value).strip().lower()
    if text in PRIORITIES:
        return PRIORITIES[text]
    if re.fullmatch(r"[1-9]|10", text):
        return int(text)
    raise usage(f"{value!r} is not a priority. Use low, normal, high or 1 to 10.")


def priority_name(level: int) -> str:
    """Return the named priority that is nearest to this level."""
    return min(PRIORITIES, key=lambda name: abs(PRIORITIES[name] - level))


def split_list(text: str) -> tuple[str, ...]:
    """Return the distinct, non-empty entries of a comma-separated list."""
    return unique(part.strip() for part in text.split(",") if part.strip())


def as_tag(text: str) -> str:
    """Return the text in lower case, with hyphens between its words."""
    return "-".join(text.lower().split())


def parse_reviews(given: list[str]) -> tuple[Review, ...]:
    """Return the kinds of review that these comma-separated lists name, in a fixed order."""
    words = [word for each in given for word in split_list(each)]
    known: tuple[Review, ...] = get_args(Review)
    if unknown := [word for word in words if word not in known]:
        raise usage(f"{unknown[0]!r} is no kind of review. Use auto, agent, person or none.")
    return tuple(each for each in known if each in words)


def issue_labels(given: list[str] | None) -> tuple[str, ...]:
    """Return the distinct labels, and refuse an empty one.

    An empty one, as from a variable that is not set, must not come to mean every issue.
    """
    if not all(label.strip() for label in given or ()):
        raise usage("The label is empty.")
    return unique(label.strip() for label in given or ())


def issue_number(text: str) -> int:
    """Return the number of an issue that is written as `12` or `#12`."""
    if not re.fullmatch(r"#?[1-9][0-9]{0,8}", text):
        raise usage(f"{text!r} is not an issue's number.", "agent-queue add-issues 12 15")
    return int(text.removeprefix("#"))
