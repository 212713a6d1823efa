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
    """By default, from the start of the last run."""
    queue = project.store.read()
    since = queue.ledger.last_run_at if seconds is None else max(0, queue.now - seconds)
    tasks = report.tasks_since(queue, since, project.store.history())
    page = report.page(
        project.name,
        queue,
        since,
        [report.entry(task, _size(project, queue, task)) for task in tasks],
    )
    return page | {
        "left_out": checks.left_out_view(routes.left_out(project) if project.main else ())
    }


def _size(project: Project, queue: Queue, task: Task) -> Json | None:
    try:
        span = diffs.span_of(project, queue, task)
        return diffs.size(project, span, list_merge.task_lists(queue)) if span else None
    except QueueError:  # its commits are on another machine
        return None
