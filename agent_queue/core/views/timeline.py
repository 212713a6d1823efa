"""Where the time went: each stretch of work, of landing and of waiting, read from the events."""

from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import asdict

from agent_queue.core.model.landing import Merged
from agent_queue.core.model.ledger import Event
from agent_queue.core.model.status import FailureKind
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.runs.run_claims import RUN_KILLED
from agent_queue.core.scheduling.claims import SLOT_PREFIX
from agent_queue.core.tasks.callers import OPERATOR
from agent_queue.core.tasks.inbox import NEEDS_YOU
from agent_queue.core.views import Json

Kind = Literal["work", "merge", "person", "pull", "revert"]

# Every other event about a task ends its stretch.
_MIDWAY = (
    "edited",
    "priority",
    "prioritize",
    "deprioritize",
    "assigned",
    "unassigned",
    "assign",
    "unassign",
    "reordered",
    "reorder",
    "rescued",
    "set_aside",
    "flake",
    "tick_missed",
    "pull_request_opened",
)
_BEGINS: dict[str, Kind] = {
    "claimed": "work",
    "merge_requested": "merge",
    NEEDS_YOU: "person",
    "proposed": "pull",
}
# After any other event, a worker still has its claim and goes on.
_ENDS_CLAIM = (
    NEEDS_YOU,
    "proposed",
    "completed",
    "failed",
    "held",
    "cancelled",
    "released",
    "yielded",
    "expired",
    "sent_back",
)
_BY_ANY = ("released", "expired")  # These are logged in the owner's name, whoever ends its claim.
_FAILURES = ("failed", *get_args(FailureKind))

# Each kind has its lane, its colour, and what its time adds up to. Work is in its agent's lane.
_LOOKS: dict[Kind, tuple[str, str, str]] = {
    "work": ("You", "in-progress", "working"),
    "merge": ("Merges", "merging", "landing"),
    "revert": ("Merges", "cancelled", "reverting"),
    "pull": ("Pull requests", "pending", "in a pull request"),
    "person": ("Waiting for you", "held", "waiting for you"),
}
_ENDINGS = {
    "merge_requested": "handed in",
    "completed": "done",
    "proposed": "put in a pull request",
    "expired": "its lease ran out",
    "redirected": "sent back with new words",
    "replied": "answered",
}


class _Span(Struct):
    id: int
    kind: Kind
    start: float
    end: float
    agent: str | None = None  # only work has one
    outcome: str | None = None  # the kind of the event that ended it, or None if it goes on
    words: str = "going on"
    is_bad: bool = False
    run: str | None = None  # whose agent does the work
    is_ended_by_its_run: bool = False


def spans(
    events: Iterable[Event], queue: Queue, killed_runs: Mapping[str, float] | None = None
) -> list[Json]:
    """Return each stretch of a task's time, with its lane, its colour and how it ended.

    `killed_runs` says when each run was last alive that nobody has cleared up after yet.
    """
    reader = _Reader(queue.now)
    last_alive = dict(killed_runs or {})
    for event in events:
        if event.kind == RUN_KILLED and event.run and event.alive_at is not None:
            last_alive[event.run] = event.alive_at
        elif event.task is not None and event.kind not in _MIDWAY:
            reader.take(event.task, event)
    reader.match(queue)

    for task_id, span in reader.open.items():
        if span.kind == "work" and span.run not in last_alive:
            _stop_if_silent(span, queue.get(task_id), queue.now)
    for span in reader.found:
        if span.run in last_alive:
            _stop_at_kill(span, last_alive[span.run])

    # A revert is only a moment if a pull request brought it, or its landing is forgotten.
    landings = _revert_landings(queue)
    ends = {(span.id, span.end) for span in landings}
    moments = [span for span in reader.reverts if (span.id, span.end) not in ends]
    return [_view(span) for span in (*reader.found, *landings, *moments)]


class _Reader:
    """This turns events into spans. A task has at most one that is open."""

    def __init__(self, now: float) -> None:
        self.now = now
        self.found: list[_Span] = []
        self.reverts: list[_Span] = []
        self.open: dict[int, _Span] = {}
        self._last_end: dict[int, float] = {}
        self._workers: dict[int, str] = {}  # who holds the claim, unless a run does

    def take(self, task_id: int, event: Event) -> None:
        """End the task's open span with this event, and begin the one that follows from it."""
        ended = self.open.get(task_id)
        if ended:
            self._end(ended, event.alive_at or event.at, event.kind, _ending(ended, event))
            ended.is_ended_by_its_run = event.actor == ended.agent and event.kind not in _BY_ANY
            ended.is_bad = ended.kind != "person" and _is_failure(event)
            if ended.start == event.at and ended.kind == "work" and ended is self.found[-1]:
                self.found.pop()  # One decision has logged several events.

        if event.kind in _ENDS_CLAIM or event.kind == "claimed":
            self._workers.pop(task_id, None)
        if event.kind == "claimed" and event.actor and not event.actor.startswith(SLOT_PREFIX):
            self._workers[task_id] = event.actor

        if event.kind == "reverted":
            moment = _Span(task_id, "revert", event.at, event.at, None, "reverted", "reverted")
            self.reverts.append(moment)
        elif event.kind in _BEGINS:
            self._begin(task_id, _BEGINS[event.kind], event.at, event.actor, event.run)
        elif task_id in self._workers:
            self._begin(task_id, "work", event.at, self._workers[task_id])

    def match(self, queue: Queue) -> None:
        """Make the open spans agree with the queue, since the events may begin late."""
        for span in list(self.open.values()):
            task = queue.find(span.id)
            if task is None:
                self._end(span, span.start, "deleted", "deleted")
            elif _kind_now(task) != span.kind:
                self._end(span, task.moved_at, "released", task.reason or "released")

        for task in queue.tasks.values():
            kind = _kind_now(task)
            if kind and task.id not in self.open:
                start = max(task.moved_at or task.updated_at, self._last_end.get(task.id, 0))
                run = task.claim.runner if task.claim and kind == "work" else None
                self._begin(task.id, kind, start, task.agent, run)

    def _begin(
        self, task_id: int, kind: Kind, start: float, actor: str | None, run: str | None = None
    ) -> None:
        span = _Span(task_id, kind, start, self.now, run=run)
        if kind == "work" and actor != OPERATOR:
            span.agent = actor
        self.open[task_id] = span
        self.found.append(span)

    def _end(self, span: _Span, at: float, outcome: str, words: str) -> None:
        _close(span, at, outcome, words)
        self._last_end[span.id] = span.end
        del self.open[span.id]


def _close(span: _Span, at: float, outcome: str, words: str) -> None:
    span.end = max(span.start, at)
    span.outcome = outcome
    span.words = words


def _kind_now(task: Task) -> Kind | None:
    """Return the kind of stretch that the task is in, or None if its time is not drawn."""
    if task.needs:
        return "person"
    if task.status == "in-progress":
        return "work"
    if task.status == "merging":
        return "pull" if task.awaits_merge else "merge"
    return None


def _is_failure(event: Event) -> bool:
    """Return whether the work failed or was given up. A question or a hold is neither."""
    if event.kind == NEEDS_YOU:
        return (event.detail or "").startswith("help:")
    return event.kind in _FAILURES


def _ending(span: _Span, event: Event) -> str:
    """Return in a few words how the event has ended the span."""
    if event.kind == NEEDS_YOU:
        return f"needs {event.detail}"
    if event.kind == "completed" and span.kind == "merge":
        return "landed"
    if event.kind == "completed" and span.kind == "pull" and event.actor != OPERATOR:
        return "merged"
    if event.kind in _ENDINGS:
        return _ENDINGS[event.kind]

    words = event.kind.replace("_", " ")
    return f"{words}: {event.detail}" if event.detail else words


def _stop_at_kill(span: _Span, alive_at: float) -> None:
    """End a run's work when the run was last alive, whoever has moved its task since."""
    # Its last sign of life may be a little old, so what the run itself has logged since stands.
    if span.outcome is None or (span.end > alive_at and not span.is_ended_by_its_run):
        _close(span, alive_at, "killed", "its run was killed")
        span.is_bad = False


def _stop_if_silent(span: _Span, task: Task, now: float) -> None:
    """End open work at its agent's last sign of life, if its lease has run out."""
    if silent_since := task.silent_since(now):
        _close(span, silent_since, "expired", _ENDINGS["expired"])


def _revert_landings(queue: Queue) -> list[_Span]:
    """Return a span for each revert whose landing is on record. Its events name no task."""
    found = []
    for landing in queue.ledger.landings.values():
        if not landing.request.reverts:
            continue
        span = _Span(landing.request.reverts, "revert", landing.requested_at, queue.now)
        match landing.outcome:
            case None:
                pass
            case Merged(pull=str()):
                _close(span, landing.closed_at, "proposed", "its revert was put in a pull request")
            case Merged():
                _close(span, landing.closed_at, "reverted", "reverted")
            case _:
                _close(span, landing.closed_at, "failed", "its revert did not land")
                span.is_bad = True
        found.append(span)
    return found


def _view(span: _Span) -> Json:
    """Return a span as JSON. `is_waiting` says that nothing ran meanwhile."""
    lane, colour, counts_as = _LOOKS[span.kind]
    if span.is_bad:
        colour = "failed"
        counts_as = "ended badly"
    return asdict(span) | {
        "lane": span.agent or lane,
        "colour": colour,
        "counts_as": counts_as,
        "is_waiting": span.kind in ("person", "pull"),
    }
