"""How an agent's attempt ends, and what that means for its task."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from agent_queue.core import attempt_blame, breakers, relays
from agent_queue.core.commit_messages import MESSAGE_REFUSED
from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals
from agent_queue.core.gate.decision import (
    FIX_OR_INSIST,
    AwaitApproval,
    Broken,
    Refuse,
    RetryLater,
    Revise,
)
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import LandingRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import Excused, Failure, MetOutage, NeedsPerson, SeemedLimited
from agent_queue.core.model.task import Claim, Conversation, Task, Usage, Work
from agent_queue.core.queue import Queue
from agent_queue.core.runs import outages, retry_policy
from agent_queue.core.tasks import failures, inbox, lifecycle, steering, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import abridged, abridged_lines, one_line, tail_of

log = logging.getLogger(__name__)

LOGGED_OUT = "logged out"
MAX_REASON = 400
# After these failures the agent itself works, so there is no reason to pause it.
_FAULTS_OF_THE_WORK = ("gate_refused", "check_failed")
_SET_A_TEMPLATE = 'set a commit_message, such as "feat: {title}", in .agent-queue.yml'


class Finished(NamedTuple):
    """The work is done, and ready to land."""

    request: LandingRequest
    files: tuple[str, ...] = ()


class NoChange(NamedTuple):
    """The agent found that nothing needs to change."""

    result: str


class Waits(NamedTuple):
    """The task needs a person's answer, help or approval."""

    need: NeedsPerson
    result: str


class SentBack(NamedTuple):
    """The reviewer asks for changes. It costs no attempt, since rounds have their own limit."""

    remarks: str


class Failed(NamedTuple):
    """The attempt failed through the agent's fault, so it counts."""

    failure: Failure
    reason: str


class InfrastructureFailure(NamedTuple):
    """Something that is not the agent's fault stopped the attempt."""

    error: QueueError
    finished: LandingRequest | None = None  # work that needs no further agent


class Limited(NamedTuple):
    """The agent met a usage limit."""

    reason: str
    until: float | None
    is_guess: bool  # read from output that may be the task's own


class Unavailable(NamedTuple):
    """The model's service failed, or the agent did before any work."""

    reason: str
    output: str


class LoggedOut(NamedTuple):
    """The agent's CLI is not logged in on this machine."""

    reason: str


class Stopped(NamedTuple):
    """The attempt was broken off, and the task goes back at no cost."""

    reason: str = "the run was stopped"


AttemptResult = (
    Finished
    | NoChange
    | Waits
    | SentBack
    | Failed
    | InfrastructureFailure
    | Limited
    | Unavailable
    | LoggedOut
    | Stopped
)


class Report(NamedTuple):
    """A report is all that the runner tells the queue when an attempt ends."""

    outcome: AttemptResult
    usage: Usage
    work: Work  # whose commit message and account are kept for later attempts
    conversation: Conversation | None = None
    answered_ago: float | None = None  # seconds since a preset's model last answered
    reviewer: str | None = None  # its profile, if the outcome is its limit or its outage


def of_error(
    error: QueueError, finished: LandingRequest | None = None
) -> Failed | InfrastructureFailure:
    """Return the result of an attempt that ended in this error, by whose fault the error is."""
    failure = attempt_blame.failure_of_attempt(error)
    if failure:
        return Failed(failure, error.message)
    return InfrastructureFailure(error, finished)


def redacted(outcome: AttemptResult, redact: Callable[[str], str]) -> AttemptResult:
    """Return the outcome without the secrets that an agent or a hook may have printed."""
    match outcome:
        case Failed(failure, reason):
            return Failed(replace(failure, detail=redact(failure.detail)), redact(reason))
        case InfrastructureFailure(error, finished):
            return InfrastructureFailure(error.redacted(redact), finished)
        case Unavailable(reason, output):
            return Unavailable(redact(reason), redact(output))
        case Limited() | LoggedOut():
            return outcome._replace(reason=redact(outcome.reason))
    return outcome


def of_gate(
    decided: Refuse | Broken | Revise | AwaitApproval | RetryLater, result: str
) -> AttemptResult:
    """Return the result of an attempt whose work the gate did not admit."""
    match decided:
        case Broken(check_log):
            failure = Failure("check_failed", attempt_blame.what_failed(check_log))
            return Failed(failure, "the check failed before its review")
        case RetryLater(why):
            return Stopped(why)
        case Refuse(text, files):
            failure = Failure("gate_refused", f"{text}\n{FIX_OR_INSIST}", files)
            return Failed(failure, one_line(text, MAX_REASON))
        case Revise(remarks):
            return SentBack(remarks)
        case AwaitApproval(text):
            return Waits(NeedsPerson("approval", text), result)


def conclude(queue: Queue, task_id: int, claim: Claim, report: Report, max_attempts: int) -> None:
    """Record what an attempt used and showed of its profile, and move its task on.

    The task itself is left alone if the claim has been lost meanwhile, or it is already landing.
    """
    assert claim.profile is not None
    task = relays.spend(queue, task_id, report.usage)
    outcome = report.outcome
    if not report.reviewer:
        outcome = _blame_repeats(queue, task, claim.profile, outcome)
    _record_service_health(queue, claim, report, outcome)

    if not task.claim or task.claim.token != claim.token or task.status == "merging":
        log.info("Task %d has moved on since this attempt began, so its result is dropped", task_id)
        return
    work = replace(
        task.work,
        message=report.work.message,
        account=report.work.account,
        conversation=report.conversation,
    )
    task = queue.change(task_id, work=work)

    caller = Caller(claim.token)
    match outcome:
        case Finished() if task_id in undoing.being_reverted(queue):
            undoing.hold_for_revert(queue, task_id)
        case Finished(request, files):
            breakers.record_success(queue, claim.profile)
            queue.change(task_id, work=replace(task.work, files=files))
            requests.request(queue, request, caller)
        case NoChange(result):
            breakers.record_success(queue, claim.profile)
            proposals.complete_unchanged(queue, task_id, caller, result)
        case Waits(need, result):
            inbox.wait_for_person(queue, task_id, caller, need, result)
        case SentBack(remarks):
            steering.add_note(queue, task_id, f"The reviewer asks: {remarks}")
            reason = abridged(remarks, MAX_REASON)
            lifecycle.release(queue, task_id, caller, reason, kind="changes_requested")
            log.info("Task %d loses no attempt: its reviewer asks for changes", task_id)
        case Failed(failure, reason):
            if failure.kind not in _FAULTS_OF_THE_WORK:
                breakers.record_failure(queue, claim.profile, reason, task_id)
            failure = replace(failure, detail=tail_of(failure.detail))
            reason = abridged(reason, MAX_REASON)
            failures.count_attempt(queue, task_id, failure, reason, max_attempts)
        case InfrastructureFailure():
            _excuse(queue, task, outcome, claim.clone)
        case Unavailable() | Limited() if report.reviewer:
            reason = f"it waits for its reviewer: {outcome.reason}"
            lifecycle.release(queue, task_id, caller, reason)
            log.info("Task %d loses no attempt: its reviewer met a limit or an outage", task_id)
        case Unavailable(reason):
            lifecycle.release(queue, task_id, caller, reason, kind="agent_unavailable")
            queue.change(task_id, delay=MetOutage(queue.now))
            log.info("Task %d loses no attempt to an outage, but other tasks go first", task_id)
        case Limited() | LoggedOut() | Stopped():
            lifecycle.release(queue, task_id, caller, outcome.reason)
            log.info("Task %d loses no attempt: %s", task_id, one_line(outcome.reason))
            if isinstance(outcome, Limited) and outcome.is_guess:
                queue.change(task_id, delay=SeemedLimited())


def _record_service_health(
    queue: Queue, claim: Claim, report: Report, outcome: AttemptResult
) -> None:
    """Record that the model answered, or pause a profile that met an outage, limit or logout."""
    assert claim.profile is not None
    troubled = report.reviewer or claim.profile
    was_cut_off = isinstance(report.outcome, Unavailable | Limited | Stopped)
    if isinstance(outcome, Unavailable):
        outages.record(queue, claim, troubled, outcome.reason, report.answered_ago is not None)
    elif report.answered_ago is not None and not was_cut_off:
        outages.record_answer(queue, claim.profile, queue.now - report.answered_ago)

    if isinstance(outcome, Limited):
        breakers.trip(queue, troubled, outcome.reason, outcome.until)
    # In a shared queue, other machines have logins of their own.
    if isinstance(outcome, LoggedOut) and not claim.clone:
        breakers.trip(queue, troubled, outcome.reason)


def _blame_repeats(queue: Queue, task: Task, profile: str, outcome: AttemptResult) -> AttemptResult:
    """Turn an outage or a guessed limit into a failure if only this task keeps meeting it.

    A task that speaks of a limit again, after other tasks have worked, was speaking of itself.
    """
    if isinstance(outcome, Unavailable) and outages.is_the_tasks_own(queue, task, profile):
        log.info("Task %d is blamed for its outage, since the model has answered others", task.id)
        return Failed(Failure("agent_failed", outcome.output), outcome.reason)

    if not isinstance(outcome, Limited) or not outcome.is_guess:
        return outcome
    if failures.seemed_limited(task) and breakers.state(queue, profile) == "closed":
        log.info("Task %d is blamed for seeming limited again, since other tasks work", task.id)
        return Failed(Failure("seemed_limited", outcome.reason), outcome.reason)
    return outcome


def _excuse(queue: Queue, task: Task, outcome: InfrastructureFailure, clone: str) -> None:
    """Hand the task back at no cost, and keep any finished work so that it needs no new agent."""
    error, finished = outcome
    excused = Excused(error.code, queue.now, hint=error.hint, clone=clone)
    if error.code == MESSAGE_REFUSED:  # the next agent can propose a better one
        excused = replace(excused, detail=tail_of(error.message), hint=_SET_A_TEMPLATE)
    if finished:
        queue.change(
            task.id, result=finished.result, work=replace(task.work, finished_head=finished.head)
        )
    task = failures.excuse(queue, task.id, excused, abridged_lines(error.message, MAX_REASON))
    retry_policy.log_pause(task)
