"""Everything that the board shows."""

from agent_queue.core.tasks import graph
from agent_queue.core.views import Json, timeline
from agent_queue.core.views.breakers import breaker_view
from agent_queue.core.views.cards import cards
from agent_queue.core.views.landings import train_view
from agent_queue.core.views.status import status_view
from agent_queue.lanes.line import Lanes
from agent_queue.service import logs
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import diffs, queries

MAX_LOG = 60_000
MAX_DIFF = 200_000
MAX_EVENTS = 3000


def board(project: Project) -> Json:
    queue, shared_files = project.store.read(), project.settings.shared_files
    return {
        "project": project.name,
        "now": queue.now,
        "status": status_view(queue, shared_files),
        "cards": cards(queue, shared_files),
        "critical_path": graph.critical_path(queue),
        "train": train_view(queue),
        "breakers": [breaker_view(queue, name) for name in queue.ledger.breakers],
        "lanes": Lanes().listing()["tasks"],
    }


def details(project: Project, task_id: int) -> Json:
    return queries.shown(project, task_id) | {"history": queries.history(project, task_id)}


def log(project: Project, task_id: int) -> Json:
    return {"text": logs.recent(project, task_id, MAX_LOG)}


def diff(project: Project, task_id: int) -> Json:
    return {"text": diffs.of_task(project, task_id, MAX_DIFF)}


def spans(project: Project) -> Json:
    queue = project.store.read()
    events = project.store.history(max(0, queue.ledger.last_event - MAX_EVENTS))
    return {"now": queue.now, "spans": timeline.spans(events, queue.now, {task.id for task in queue.active()})}
