"""Everything that the board shows."""

from collections.abc import Mapping

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.gate import records
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing, graph
from agent_queue.core.text import digest
from agent_queue.core.views import Json, cards, stalls, timeline
from agent_queue.core.views.breakers import breaker_view
from agent_queue.core.views.landings import train_view
from agent_queue.lanes.line import Lanes
from agent_queue.service.admin import health
from agent_queue.service.processes import logs
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import diffs, morning, queries

MAX_LOG = 60_000
MAX_EARLIER_LOG = 500_000
MAX_DIFF = 200_000
MAX_EVENTS = 3000


def pulse(project: Project, queue: Queue) -> str:
    """Return a digest that changes whenever the board would, except for the passing of time."""
    lanes = Lanes().listing()
    machine = morning.machine(project, queue)
    # Leases and pauses run out, and steps are left out, with no write to the queue.
    paused = [name for name in queue.ledger.breakers if breakers.state(queue, name) == "open"]
    stalled = list(stalls.stalled(queue, machine.runs))
    return digest(queue.ledger.revision, lanes, machine, paused, stalled)


def board(project: Project) -> Json:
    """Return all that the board's main page shows."""
    queue = project.store.read()
    # The pulse is taken first, so that a change during the rest makes the page ask again.
    current_pulse = pulse(project, queue)
    stalled = stalls.stalled(queue, health.live_runs(project.folder, project.clone))
    return {
        "project": project.name,
        "now": queue.now,
        "revision": queue.ledger.revision,
        "pulse": current_pulse,
        "status": queries.status_of(project, queue),
        "inbox": morning.inbox_items(project, queue),
        "cards": cards.cards(queue, project.settings.shared_files, stalled),
        "critical_path": graph.critical_path(queue),
        "train": train_view(queue),
        "breakers": [breaker_view(queue, name) for name in queue.ledger.breakers],
        "lanes": Lanes().listing()["tasks"],
    }


def details(project: Project, task_id: int) -> Json:
    """Return what the board shows of one task: what `show` does, with its history and links."""
    queue = project.store.read()
    task = queue.get(task_id)
    change = task.gate.offer.change if task.gate.offer else None

    work_version = None  # It changes whenever the task's diff may have.
    if task.commit or task.work.branch or (task.proposal and task.proposal.commit):
        work_version = digest(task.status, task.moved_at, change)

    return queries.shown(project, task_id) | {
        "history": queries.history(project, task_id),
        "dependants": graph.dependants(queue).get(task_id, []),
        "declared_files": task.files,
        "change": change,
        "has_landed": bool(task.commit or task.landed_before),
        "context": closing.leading_up_to(task.result, task.needs.text) if task.needs else "",
        "work": work_version,
    }


def log(project: Project, task_id: int, offsets: Mapping[str, int]) -> Json:
    """Return what the task's logs hold after these offsets, and the offsets for the next call."""
    chunks = list(logs.news(project.folder, task_id, offsets, MAX_LOG))
    return {
        "chunks": [chunk._asdict() for chunk in chunks if chunk.text],
        "offsets": {chunk.name: chunk.end for chunk in chunks},
        "has_more": any(chunk.has_more for chunk in chunks),
        "were_pruned": logs.were_pruned(project.folder, task_id),
    }


def earlier_log(project: Project, task_id: int, name: str, before: int) -> Json:
    """Return the part of one of the task's logs that comes before an offset."""
    chunks = logs.earlier(project.folder, task_id, name, before, MAX_EARLIER_LOG)
    return {"chunks": [chunk._asdict() for chunk in chunks]}


def diff(project: Project, subject: records.Subject, path: str | None) -> Json:
    """Return the files that a task or branch changes, or the patch of the one at `path`."""
    queue = project.store.read()
    span = _span(project, queue, subject)
    offer = records.of(queue, subject).offer
    if span is None and offer and offer.request:
        # An empty diff would let a person approve what they have not seen.
        message = f"That work was not found here. It was made on {offer.request.host}."
        raise QueueError("work_missing", message, "look at it there")
    if span is None and path is None:
        return {"files": []}
    if span is None:
        return {"text": ""}

    git = project.repository.git
    if path is None:
        return {"files": diffs.files_of(git, span), "flagged": offer.flagged if offer else ()}
    return diffs.of_file(git, span, path, MAX_DIFF)


def _span(project: Project, queue: Queue, subject: records.Subject) -> diffs.Span | None:
    """Return the commits around the work of a task, or of a branch that waits for approval."""
    if isinstance(subject, int):
        return diffs.span_of(project, queue, queue.get(subject))

    pending = records.of(queue, subject).offer
    if pending is None or pending.request is None:
        return None

    request = pending.request
    repository = project.repository
    base = request.since
    if not base:
        base = repository.git("merge-base", repository.tip(request.route), request.head)
    return diffs.Span(base, request.head)


def spans(project: Project) -> Json:
    """Return the timeline's bars, worked out from the most recent events."""
    queue = project.store.read()
    events = project.store.history(max(0, queue.ledger.last_event - MAX_EVENTS))
    # The queue may have moved on between the two reads.
    events = [event for event in events if event.seq <= queue.ledger.last_event]
    killed = health.killed_runs(project.folder)
    return {"now": queue.now, "spans": timeline.spans(events, queue, killed)}
