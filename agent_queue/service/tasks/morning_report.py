"""`report`: one page on what a run did."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.views import Json, checks, report
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge
from agent_queue.service.tasks import diffs


def write(project: Project, seconds: float | None) -> Json:
    """Return the report on the last so many seconds, or by default since the last run began."""
    queue = project.store.read()
    since = queue.ledger.last_run_at
    if seconds is not None:
        since = max(0, queue.now - seconds)

    tasks = report.tasks_since(queue, since, project.store.history())
    entries = [report.entry(task, _size(project, queue, task)) for task in tasks]
    page = report.page(project.name, queue, since, entries)

    left_out = routes.left_out(project) if project.main else []
    return page | {"left_out": checks.left_out_view(left_out)}


def _size(project: Project, queue: Queue, task: Task) -> Json | None:
    """Return how many files and lines the task changed, or None if this clone cannot tell."""
    try:
        span = diffs.span_of(project, queue, task)
        if span is None:
            return None
        return diffs.size(project.repository.git, span, list_merge.task_lists(queue))
    except QueueError:  # Its commits are on another machine.
        return None
