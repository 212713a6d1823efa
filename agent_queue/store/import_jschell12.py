"""Opens the queue.json of jschell12/agent-queue, which is a bare array of tasks."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from agent_queue.core import upgrade
from agent_queue.core.model.source import Anchor, Source
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.parse import PRIORITIES

LEASE_SECONDS = 7200
_SAME_MEANING = (
    "id",
    "title",
    "description",
    "tags",
    "agent",
    "assigned_to",
    "depends_on",
    "branch",
    "reason",
)


def convert(data: bytes) -> list[Task]:
    entries = msgspec.json.decode(data, type=list[dict[str, Any]])
    tasks = [_task(entry, position - len(entries)) for position, entry in enumerate(entries)]
    if len({task.id for task in tasks}) < len(tasks):
        raise ValueError("two tasks have the same id")
    return tasks


def _task(entry: dict[str, Any], position: int) -> Task:
    rest = {key: value for key, value in entry.items() if value is not None}
    fields = {key: rest.pop(key) for key in _SAME_MEANING if key in rest}
    fields |= {
        key: _moment(rest.pop(key))
        for key in ("created_at", "updated_at", "completed_at")
        if key in rest
    }
    fields["priority_level"] = PRIORITIES.get(rest.pop("priority", "normal"), 5)
    fields["status"] = rest.pop("status", "pending")
    if fields["status"] == "in-review":
        fields |= {"status": "held", "reason": fields.get("reason") or "it was in review"}
    if fields["status"] == "in-progress":
        since, agent = fields.get("updated_at", 0), fields.get("agent", "unknown")
        claim = Claim(
            f"imported-{fields.get('id')}", agent, since, LEASE_SECONDS, since + LEASE_SECONDS
        )
        fields["claim"] = msgspec.to_builtins(claim)
    if "source_file" in rest:
        source = Source(
            rest.pop("source_file"), rest.pop("source_line", 0), Anchor(fields.get("title", ""))
        )
        fields["source"] = msgspec.to_builtins(source)
    fields["meta"] = (rest.pop("meta", {}) | rest) or None
    # Its tasks have the shape of our format 1.
    return msgspec.convert(
        upgrade.task({"position": position, "created_at": 0, "updated_at": 0} | fields, 1), Task
    )


def _moment(text: object) -> float:
    moment = datetime.fromisoformat(str(text))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
