"""Where the time went: each stretch of work and of waiting to land, read from the events."""

from collections.abc import Iterable
from typing import Any

from agent_queue.core.model.ledger import Event

# Every other event about a task ends its stretch.
_MIDWAY = (
    "edited",
    "priority",
    "assigned",
    "unassigned",
    "reordered",
    "rescued",
    "set_aside",
    "flake",
    "tick_missed",
    "pull_request_opened",
)


def spans(events: Iterable[Event], now: float, active: set[int]) -> list[dict[str, Any]]:
    """Return each stretch in which a task was worked on or waited to land.

    A stretch that no event has ended lasts until `now`, and is kept only if its task is active.
    """
    found: list[dict[str, Any]] = []
    running: dict[int, dict[str, Any]] = {}
    last_end: dict[int, float] = {}

    def begin(event: Event, kind: str, start: float) -> dict[str, Any]:
        span = {
            "id": event.task,
            "kind": kind,
            "agent": event.actor,
            "start": start,
            "end": now,
            "outcome": None,
        }
        found.append(span)
        return span

    for event in events:
        if event.task is None or event.kind in _MIDWAY:
            continue

        span = running.pop(event.task, None)
        if span is None and event.kind == "merge_requested" and event.task in last_end:
            # Its owner has fixed it, under the same claim.
            span = begin(event, "work", last_end[event.task])
        if span:
            span["end"] = event.at
            span["outcome"] = event.kind
            last_end[event.task] = event.at

        if event.kind == "claimed":
            running[event.task] = begin(event, "work", event.at)
        elif event.kind == "merge_requested":
            running[event.task] = begin(event, "merge", event.at)
    return [span for span in found if span["outcome"] or span["id"] in active]
