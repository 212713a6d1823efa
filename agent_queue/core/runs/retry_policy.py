"""What the end of an agent's attempt means for its task, and when the runner may try again."""

from collections import defaultdict
from collections.abc import Callable
from math import inf
from typing import Literal, NamedTuple

from msgspec.structs import replace

from agent_queue.core import breakers, relays
from agent_queue.core.checks.results import CANNOT_FAIL
from agent_queue.core.commit_messages import MESSAGE_REFUSED
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests, verdicts
from agent_queue.core.model import Landing, Setback, Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims, ranking
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.core.text import abridged, tail_of

LOGGED_OUT = "logged out"
MAX_REASON = 400

# Seconds to wait after each fault in a row that is not the task's. When they run out, this run leaves the task alone.
_PAUSES = {
    "remote_unreachable": (2, 10, 30, 60, 120, 300),
    "target_busy": (5, 30, 120),
    "push_failed": (2, 10, 30, 60, 120, 300),
    "remote_locked": (5, 30, 120),
    "disk_full": (5, 30, 120, 300),
    "setup_failed": (1, 5),
    "git_killed": (1, 1, 5, 5, 30),
    "git_timeout": (1, 30),
}
_USUAL_PAUSES = (1,)
_REFUSALS = ("push_rejected", "remote_auth", "no_target", "no_agent", "hook_broken", "lander_failed")
_NEVER_RETRIED = (*_REFUSALS, "merge_cancelled", "target_red", "no_check", CANNOT_FAIL)
# These would meet every other task too.
_STOPS_THE_RUN = (*_REFUSALS, "remote_unreachable", "push_failed", "remote_locked", "setup_failed", "disk_full")


class Run(NamedTuple):
    began: float
    clone: str = ""


class Outcome(NamedTuple):
    verdict: Literal["land", "no_change", "failed", "excused", "limited", "logged_out", "stopped"]
    kind: str = ""
    reason: str = ""
    detail: str = ""
    hint: str | None = None
    result: str | None = None
    landing: Landing | None = None
    until: float | None = None
    is_guess: bool = False  # read from output that may be the task's own
    files: tuple[str, ...] = ()
    message: str | None = None  # for the commit, to be kept for later attempts
    tokens: int = 0
    cost: float = 0


def conclude(queue: Queue, claimed: Task, outcome: Outcome, max_attempts: int) -> None:
    assert claimed.claim is not None and claimed.claim.profile is not None
    caller, profile = Caller(claimed.claim.token), claimed.claim.profile
    task = relays.spend(queue, claimed.id, outcome.tokens, outcome.cost)
    suspect = outcome.verdict == "limited" and outcome.is_guess
    was_suspect = task.setback and task.setback.kind == ranking.SEEMED_LIMITED
    if suspect and was_suspect and breakers.state(queue, profile) == "closed":  # other tasks have worked since
        outcome = outcome._replace(verdict="failed", kind=ranking.SEEMED_LIMITED, detail=outcome.reason)
    # Other machines have logins of their own.
    if outcome.verdict == "limited" or (outcome.verdict == "logged_out" and not claimed.claim.clone):
        breakers.trip(queue, profile, outcome.reason, outcome.until)
    if not task.claim or task.claim.token != caller.token or task.status == "merging":
        return
    queue.change(task.id, message=outcome.message)
    if outcome.verdict == "failed":
        breakers.record_failure(queue, profile, outcome.reason, task.id)
        setback = Setback(outcome.kind, tail_of(outcome.detail))
        lifecycle.charge(queue, task.id, setback, abridged(outcome.reason, MAX_REASON), max_attempts)
    elif outcome.verdict == "excused":
        setback = replace(task.setback or Setback(""), kind=outcome.kind, hint=outcome.hint, clone=task.claim.clone)
        if outcome.kind == MESSAGE_REFUSED:  # the next agent can propose a better one
            setback = replace(setback, detail=tail_of(outcome.detail))
        if outcome.landing:
            setback = replace(setback, finished_head=outcome.landing.head)
            queue.change(task.id, result=outcome.landing.result)
        lifecycle.excuse(queue, task.id, setback, abridged(outcome.reason, MAX_REASON))
    elif outcome.verdict in ("land", "no_change"):
        breakers.record_success(queue, profile)
        if outcome.landing:
            queue.change(task.id, touched_files=outcome.files)
            requests.request(queue, replace(outcome.landing, delivered=True), caller)
        else:
            lifecycle.complete(queue, task.id, caller, outcome.result)
    else:
        lifecycle.release(queue, task.id, caller, outcome.reason)
        if suspect:
            queue.change(task.id, setback=Setback(ranking.SEEMED_LIMITED, at=queue.now))


def resume_at(queue: Queue, task: Task, run: Run) -> float:
    """When this run may take the task again."""
    setback = task.setback
    if not setback or not setback.blameless or setback.at < run.began or setback.clone not in ("", run.clone):
        return 0
    if setback.kind == "target_red" and verdicts.has_passed_since(queue, setback.at):
        return 0
    pauses = () if setback.kind in _NEVER_RETRIED else _PAUSES.get(setback.kind, _USUAL_PAUSES)
    return setback.at + pauses[setback.blameless - 1] if setback.blameless <= len(pauses) else inf


def given_up(queue: Queue, run: Run) -> list[Task]:
    pending = (task for task in queue.tasks.values() if task.setback and task.status == "pending")
    return [task for task in pending if resume_at(queue, task, run) == inf]


def waiting_for_green(queue: Queue, run: Run) -> list[Task]:
    return [task for task in given_up(queue, run) if task.setback and task.setback.kind == "target_red"]


def stalled(queue: Queue) -> dict[tuple[str, str], list[int]]:
    """The pending tasks that something outside them has stopped, by its description and its remedy."""
    found = defaultdict(list)
    for task in queue.tasks.values():
        setback = task.setback
        if task.status != "pending" or not setback or not setback.blameless or not setback.hint:
            continue
        if not (setback.kind == "target_red" and verdicts.has_passed_since(queue, setback.at)):
            found[task.reason or setback.kind, f"{setback.hint}; agent-queue run"].append(task.id)
    return found


def why_stop(queue: Queue, run: Run) -> QueueError | None:
    for task in given_up(queue, run):
        if task.setback and task.setback.kind in _STOPS_THE_RUN:
            remedy = task.setback.hint or "mend that"
            return QueueError("run_stopped", task.reason or task.setback.kind, f"{remedy}; then: agent-queue run")
    return None


def is_ahead_of_the_train(queue: Queue, runner: str, batch: int) -> bool:
    """With a whole batch waiting, more work would only wait longer, and conflict more."""
    ours = {task.id for task in queue.active() if task.claim and task.claim.runner == runner}
    return sum(each.status == "queued" and each.task in ours for each in queue.open_landings()) >= batch


def renew(queue: Queue, runner: str) -> None:
    for task in queue.active():
        if task.claim and task.claim.runner == runner:
            claims.heartbeat(queue, task.id, Caller())


def abandoned(queue: Queue, clone: str, is_alive: Callable[[str], bool]) -> list[Task]:
    """The tasks of this clone's dead runners. What they asked to land goes on without them."""
    return [
        task
        for task in claims.held_in(queue, clone)
        if task.status == "in-progress" and (claim := task.claim) and claim.runner and not is_alive(claim.runner)
    ]
