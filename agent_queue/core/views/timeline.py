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
    found: list[dict[str, Any]] = []
    running: dict[int, dict[str, Any]] = {}
    last_end: dict[int, float] = {}

    def begin(event: Event, task: int, kind: str, start: float) -> dict[str, Any]:
        found.append(
            {
                "id": task,
                "kind": kind,
                "agent": event.actor,
                "start": start,
                "end": now,
                "outcome": None,
            }
        )
        return found[-1]

    for event in events:
        if event.task is None or event.kind in _MIDWAY:
            continue
        span = running.pop(event.task, None)
        if span is None and event.kind == "merge_requested" and event.task in last_end:
            span = begin(
                event, event.task, "work", last_end[event.task]
            )  # its owner mended it, under the same claim
        if span:
            span["end"], span["outcome"] = event.at, event.kind
            last_end[event.task] = event.at
        if event.kind in ("claimed", "merge_requested"):
            running[event.task] = begin(
                event, event.task, "work" if event.kind == "claimed" else "merge", event.at
            )
    return [span for span in found if span["outcome"] or span["id"] in active]
