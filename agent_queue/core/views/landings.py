"""Landings and the merge train, as JSON."""

from agent_queue.core.checks import flakes
from agent_queue.core.landing.progress import status_word, summary
from agent_queue.core.model.landing import (
    CheckFailed,
    Closed,
    Conflicted,
    Landing,
    Merged,
    Queued,
    TargetRed,
)
from agent_queue.core.queue import Queue
from agent_queue.core.text import format_time
from agent_queue.core.views import Json

RECENT = 10


def landing_view(queue: Queue, landing: Landing) -> Json:
    """Return what the caller of a landing is told: its place in line, or how it ended."""
    request = landing.request
    outcome = landing.outcome
    view: Json = {
        "status": "queued" if landing.is_open else status_word(landing),
        "branch": request.branch,
        "into": request.route.target,
    }
    if request.task:
        view["id"] = request.task

    if landing.is_open:
        view["position"] = 1 + sum(each.id < landing.id for each in queue.open_landings())
    elif isinstance(outcome, Merged):
        view["commit"] = outcome.commit
        if pull := queue.ledger.pulls.get(outcome.pull or ""):
            view |= {
                "pull_request": pull.url,
                "hint": "it completes when that is merged; claim another task",
            }
        if outcome.flaky:
            view["flaky"] = True
        if outcome.flaky_tests:
            view["flaky_tests"] = outcome.flaky_tests
    elif isinstance(outcome, Conflicted):
        view["files"] = outcome.files
    elif isinstance(outcome, CheckFailed | TargetRed):
        view |= {"log": outcome.log.path, "tail": outcome.log.tail, "step": outcome.log.step}
        view["failed_tests"] = [test for test, _ in outcome.log.failed_tests]
        if isinstance(outcome, CheckFailed) and outcome.flaky_tests:
            view["flaky_tests"] = outcome.flaky_tests
        if isinstance(outcome, TargetRed):
            view["target_red"] = True
        if outcome.log.host:
            view["log_host"] = outcome.log.host
    return view


def flaky_tests_view(queue: Queue) -> list[Json]:
    """Return the flaky tests with how often each has flaked, the worst first."""
    return [{"test": test, "count": count} for test, count in flakes.worst_first(queue)]


def train_view(queue: Queue) -> Json:
    """Return the merge queue as JSON: the batch in hand, what waits, and what ended lately."""
    closed = [
        (each, each.state)
        for each in queue.ledger.landings.values()
        if isinstance(each.state, Closed)
    ]
    closed.sort(key=lambda pair: (pair[1].at, pair[0].id), reverse=True)
    return {
        "batch": [
            _entry(each) for each in queue.open_landings() if not isinstance(each.state, Queued)
        ],
        "waiting": [
            _entry(each) for each in queue.open_landings() if isinstance(each.state, Queued)
        ],
        "recent_merges": [_closed_entry(landing, state) for landing, state in closed[:RECENT]],
    }


def _entry(landing: Landing) -> Json:
    """Return the fields that the merge queue's listing shows for every landing."""
    return {
        "status": status_word(landing),
        "branch": landing.request.branch,
        "id": landing.request.task,
        "host": landing.request.host,
        "requested_at": format_time(landing.requested_at),
    }


def _closed_entry(landing: Landing, state: Closed) -> Json:
    """Return the merge queue's entry for a landing that has ended, with its outcome and timings."""
    merged = state.outcome if isinstance(state.outcome, Merged) else None
    return _entry(landing) | {
        "summary": summary(landing),
        "finished_at": format_time(state.at),
        "flaky": merged is not None and merged.flaky,
        "commit": merged.commit if merged else None,
        "seconds": state.seconds or {},
    }
