"""Open pull requests, as JSON."""

from agent_queue.core.forge import next_step, pulls, repairs
from agent_queue.core.queue import Queue
from agent_queue.core.views import Json


def open_view(queue: Queue) -> list[Json]:
    """Return each open pull request of ours, with its tasks and how it stands."""
    return [
        {
            "url": pull.url,
            "branch": pull.branch,
            "tasks": [task.id for task in pulls.tasks_of(queue, pull)],
            "draft": next_step.is_draft(queue, pull),
            "red": repairs.is_left_red(queue, pull),
        }
        for pull in pulls.open_ones(queue)
    ]


def lines(views: list[Json]) -> list[str]:
    """Return one line for each pull request: its address, or its branch until it has one."""
    found = []
    for view in views:
        line = view["url"] or f"{view['branch']} (not opened yet)"
        if view["draft"]:
            line += " (draft)"
        if view["red"]:
            line += " (CI is red, and no agent is seeing to it)"
        found.append(line)
    return found
