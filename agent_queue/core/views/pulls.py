"""Open pull requests, as JSON."""

from agent_queue.core.forge import next_step, pulls
from agent_queue.core.queue import Queue
from agent_queue.core.views import Json


def open_view(queue: Queue) -> list[Json]:
    return [
        {
            "url": pull.url,
            "branch": pull.branch,
            "tasks": [task.id for task in pulls.tasks_of(queue, pull)],
            "draft": next_step.is_draft(queue, pull),
        }
        for pull in pulls.open_ones(queue)
    ]


def lines(views: list[Json]) -> list[str]:
    return [
        f"{each['url'] or each['branch'] + ' (not opened yet)'}{' (draft)' if each['draft'] else ''}"
        for each in views
    ]
