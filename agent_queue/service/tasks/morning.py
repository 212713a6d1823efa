"""`inbox` and `report`. Neither runs git for a task, whose facts were stored as they happened."""

from agent_queue.core.landing import verdicts
from agent_queue.core.queue import Queue
from agent_queue.core.views import Json, inbox, report
from agent_queue.service import transaction
from agent_queue.service.admin import health
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings


def machine(project: Project, queue: Queue) -> inbox.Machine:
    """Return what the inbox and the report need to know of this machine."""
    left_out = Standings(project.folder).last_seen()
    return inbox.Machine(
        runs=health.live_runs(project.folder, project.clone),
        troubles=list(health.machine_troubles(project)),
        failing_steps=left_out.failing,
        unrun_steps=left_out.never_run,
        red_target_moved_to=_where_red_target_moved(project, queue),
    )


def _where_red_target_moved(project: Project, queue: Queue) -> str | None:
    """Return the commit to which a red target is known to have moved, as by a fix by hand."""
    found = verdicts.red_target(queue)
    if found is None or project.main is None:
        return None
    route, red = found
    return project.repository.tip_beyond(route, red.base)


def settled(project: Project) -> Queue:
    """Return the queue, after waking what a killed process left. What is landing then lands."""
    queue = project.store.read()
    transaction.settle(project, queue)
    return queue


def inbox_items(project: Project, queue: Queue) -> list[Json]:
    return inbox.items(queue, machine(project, queue))


def report_page(project: Project, seconds: float | None) -> Json:
    """Return the report on the last so many seconds, or by default since the last fresh start."""
    queue = settled(project)
    since = queue.ledger.last_run_at
    if seconds is not None:
        since = max(0, queue.now - seconds)
    return report.page(project.name, queue, since, machine(project, queue))
