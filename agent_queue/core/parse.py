"""Values as people type them."""

import re
from typing import Literal, get_args

from agent_queue.core.errors import usage
from agent_queue.core.text import unique

Review = Literal["none", "auto", "agent", "person"]
PRIORITIES = {"low": 2, "normal": 5, "high": 8}


def parse_duration(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([smh]?)", text.strip().lower())
    if not found:
        raise usage(f"{text!r} is not a duration. Write 90, 90s, 15m or 2h.")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def parse_priority(value: str | int) -> int:
    text = str(value).strip().lower()
    if text in PRIORITIES:
        return PRIORITIES[text]
    if re.fullmatch(r"[1-9]|10", text):
        return int(text)
    raise usage(f"{value!r} is not a priority. Use low, normal, high or 1 to 10.")


def priority_name(level: int) -> str:
    return min(PRIORITIES, key=lambda name: abs(PRIORITIES[name] - level))


def split_list(text: str) -> tuple[str, ...]:
    return unique(part.strip() for part in text.split(",") if part.strip())


def as_tag(text: str) -> str:
    return "-".join(text.lower().split())


def parse_reviews(given: list[str]) -> tuple[Review, ...]:
    words = [word for each in given for word in split_list(each)]
    known: tuple[Review, ...] = get_args(Review)
    if unknown := [word for word in words if word not in known]:
        raise usage(f"{unknown[0]!r} is no kind of review. Use auto, agent, person or none.")
    return tuple(each for each in known if each in words)


def issue_labels(given: list[str] | None) -> tuple[str, ...]:
    """An empty one, as from a variable that is not set, must not mean every issue."""
    if not all(label.strip() for label in given or ()):
        raise usage("The label is empty.")
    return unique(label.strip() for label in given or ())


def issue_number(text: str) -> int:
    if not re.fullmatch(r"#?[1-9][0-9]{0,8}", text):
        raise usage(f"{text!r} is not an issue's number.", "agent-queue add-issues 12 15")
    return int(text.removeprefix("#"))
