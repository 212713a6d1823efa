"""Everything that the board shows."""

from collections.abc import Mapping

from agent_queue.core.gate import records
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import graph
from agent_queue.core.text import digest
from agent_queue.core.views import Json, cards, stalls, timeline
from agent_queue.core.views.breakers import breaker_view
from agent_queue.core.views.landings import train_view
from agent_queue.lanes.line import Lanes
from agent_queue.service.admin import health
from agent_queue.service.processes import logs
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import diffs, queries

MAX_LOG = 60_000
MAX_DIFF = 200_000
MAX_EVENTS = 3000


def pulse(project: Project, queue: Queue) -> str:
    """It differs whenever the board would, but for the passing of time."""
    return digest(queue.ledger.revision, Lanes().listing(), health.live_runs(project))


def board(project: Project) -> Json:
    queue = project.store.read()
    return {
        "project": project.name,
        "now": queue.now,
        "revision": queue.ledger.revision,
        "pulse": pulse(project, queue),
        "status": queries.status_of(project, queue),
        "inbox": cards.inbox(queue),
        "cards": cards.cards(
            queue, project.settings.shared_files, stalls.stalled(queue, health.live_runs(project))
        ),
        "critical_path": graph.critical_path(queue),
        "train": train_view(queue),
        "breakers": [breaker_view(queue, name) for name in queue.ledger.breakers],
        "lanes": Lanes().listing()["tasks"],
    }


def details(project: Project, task_id: int) -> Json:
    queue = project.store.read()
    task = queue.get(task_id)
    change = task.gate.offer.change if task.gate.offer else None
    has_work = task.commit or task.work.branch or (task.proposal and task.proposal.commit)
    return queries.shown(project, task_id) | {
        "history": queries.history(project, task_id),
        "dependants": graph.dependants(queue).get(task_id, []),
        "declared_files": task.files,
        "change": change,
        "work": digest(task.status, task.moved_at, change)
        if has_work
        else None,  # differs when its diff may
    }


def log(project: Project, task_id: int, offsets: Mapping[str, int]) -> Json:
    found = list(logs.news(project, task_id, offsets, MAX_LOG))
    chunks = [{"name": name, "text": text} for name, text, _ in found if text]
    return {"chunks": chunks, "offsets": {name: offset for name, _, offset in found}}


def diff(project: Project, subject: records.Subject, path: str | None) -> Json:
    """Its files, or the patch of one."""
    span = _span(project, subject)
    if path is None:
        return {"files": diffs.files_of(project, span) if span else []}
    return diffs.of_file(project, span, path, MAX_DIFF) if span else {"text": ""}


def _span(project: Project, subject: records.Subject) -> diffs.Span | None:
    queue = project.store.read()
    if isinstance(subject, int):
        return diffs.span_of(project, queue, queue.get(subject))
    offer = records.of(queue, subject).offer
    request = offer.request if offer else None
    if request is None:
        return None
    repository = project.repository
    return diffs.Span(
        request.since or repository.git("merge-base", repository.tip(request.route), request.head),
        request.head,
    )


def spans(project: Project) -> Json:
    queue = project.store.read()
    events = project.store.history(max(0, queue.ledger.last_event - MAX_EVENTS))
    return {
        "now": queue.now,
        "spans": timeline.spans(events, queue.now, {task.id for task in queue.active()}),
    }
