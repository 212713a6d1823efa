"""`inbox` and `report`. Neither runs git, since what they show was stored when it happened."""

from agent_queue.core.queue import Queue
from agent_queue.core.views import Json, checks, inbox, report
from agent_queue.service import transaction
from agent_queue.service.admin import health
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings


def machine(project: Project) -> inbox.Machine:
    """Return what the inbox needs to know of this machine."""
    return inbox.Machine(
        health.live_runs(project.folder, project.clone),
        list(health.machine_troubles(project)),
        Standings(project.folder).last_seen().failing,
    )


def settled(project: Project) -> Queue:
    """Return the queue, after waking what a killed process left. What is landing then lands."""
    queue = project.store.read()
    transaction.settle(project, queue)
    return queue


def inbox_items(project: Project, queue: Queue) -> list[Json]:
    return inbox.items(queue, machine(project))


def report_page(project: Project, seconds: float | None) -> Json:
    """Return the report on the last so many seconds, or by default since the last fresh start."""
    queue = settled(project)
    since = queue.ledger.last_run_at
    if seconds is not None:
        since = max(0, queue.now - seconds)

    page = report.page(project.name, queue, since, machine(project))
    seen = Standings(project.folder).last_seen()
    return page | {"left_out": checks.left_out_view([*seen.never_run, *seen.failing])}
