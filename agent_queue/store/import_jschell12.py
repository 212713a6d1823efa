"""Opens the queue.json of jschell12/agent-queue, which is a bare array of tasks."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from agent_queue.core import upgrade
from agent_queue.core.model.source import Anchor, Source
from agent_queue.core.model.task import Claim, Task
from agent_queue.core.parse import PRIORITIES

LEASE_SECONDS = 7200
_USUAL_PRIORITY = 5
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
    """Return the tasks of such a file as our own. Raise ValueError if two share an id."""
    entries = msgspec.json.decode(data, type=list[dict[str, Any]])
    tasks = [_task(entry, position - len(entries)) for position, entry in enumerate(entries)]
    if len({task.id for task in tasks}) < len(tasks):
        raise ValueError("two tasks have the same id")
    return tasks


def _task(entry: dict[str, Any], position: int) -> Task:
    """Convert one of that program's tasks. The fields that we do not know are kept in `meta`."""
    rest = {key: value for key, value in entry.items() if value is not None}
    fields = {key: rest.pop(key) for key in _SAME_MEANING if key in rest}
    for key in ("created_at", "updated_at", "completed_at"):
        if key in rest:
            fields[key] = _moment(rest.pop(key))
    fields["priority_level"] = PRIORITIES.get(rest.pop("priority", "normal"), _USUAL_PRIORITY)

    fields["status"] = rest.pop("status", "pending")
    if fields["status"] == "in-review":
        fields["status"] = "held"
        fields["reason"] = fields.get("reason") or "it was in review"
    elif fields["status"] == "in-progress":
        token = f"imported-{fields.get('id')}"
        agent = fields.get("agent", "unknown")
        since = fields.get("updated_at", 0)
        claim = Claim(token, agent, since, LEASE_SECONDS, since + LEASE_SECONDS)
        fields["claim"] = msgspec.to_builtins(claim)

    if "source_file" in rest:
        anchor = Anchor(fields.get("title", ""))
        source = Source(rest.pop("source_file"), rest.pop("source_line", 0), anchor)
        fields["source"] = msgspec.to_builtins(source)
    meta = rest.pop("meta", {})
    fields["meta"] = (meta | rest) or None

    # Its tasks have the shape of our format 1.
    in_format_1 = {"position": position, "created_at": 0, "updated_at": 0} | fields
    return msgspec.convert(upgrade.task(in_format_1, 1), Task)


def _moment(text: object) -> float:
    """Return an ISO time as a Unix time. One without a zone is taken as UTC."""
    moment = datetime.fromisoformat(str(text))
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()
