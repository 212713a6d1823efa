"""The inbox, and the page that tells of a night."""

from collections.abc import Sequence

from agent_queue.core.queue import Queue
from agent_queue.core.tasks import inbox, needs
from agent_queue.core.text import one_line
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import task_view


def inbox_view(queue: Queue) -> list[Json]:
    return [task_view(task) | {"hint": needs.next_command(task)} for task in inbox.waiting(queue)]


def needs_you(queue: Queue) -> list[Json]:
    return [{key: view[key] for key in ("id", "title", "needs", "hint")} for view in inbox_view(queue)]


def inbox_lines(entries: Sequence[Json]) -> list[str]:
    lines = []
    for entry in entries:
        lines.append(f"{entry['id'] or 'branch'} {one_line(entry['title'], 70)}: needs {entry['needs']['kind']}")
        lines += [f"    {line}" for line in entry["needs"]["text"].splitlines()]
        if entry["id"] and entry["needs"]["kind"] == "approval":
            lines.append(f"    see it: agent-queue diff {entry['id']}")
        lines.append(f"    next: {entry['hint']}")
    return lines
