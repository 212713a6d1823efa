"""How an agent's attempt ends, and what that means for its task."""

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
from agent_queue.core.model.task import Claim, Conversation, Task, Usage
from agent_queue.core.queue import Queue
from agent_queue.core.runs import outages
from agent_queue.core.tasks import failures, inbox, lifecycle, steering
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import abridged, one_line, tail_of

LOGGED_OUT = "logged out"
MAX_REASON = 400
_SET_A_TEMPLATE = 'set a commit_message, such as "feat: {title}", in .agent-queue.yml'


class Finished(NamedTuple):
    request: LandingRequest
    files: tuple[str, ...] = ()


class NoChange(NamedTuple):
    result: str


class Waits(NamedTuple):
    need: NeedsPerson
    result: str


class SentBack(NamedTuple):
    """By the reviewer. It costs no attempt, since the rounds have a bound of their own."""

    remarks: str


class Failed(NamedTuple):
    failure: Failure
    reason: str


class InfrastructureFailure(NamedTuple):
    """By something that is not the agent's fault."""

    error: QueueError
    finished: LandingRequest | None = None  # work that needs no further agent


class Limited(NamedTuple):
    reason: str
    until: float | None
    is_guess: bool  # read from output that may be the task's own


class Unavailable(NamedTuple):
    """The model's service failed, or the agent did before any work."""

    reason: str
    output: str


class LoggedOut(NamedTuple):
    reason: str


class Stopped(NamedTuple):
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
    outcome: AttemptResult
    usage: Usage
    message: str | None  # for the commit, to be kept for later attempts
    conversation: Conversation | None = None
    answered_ago: float | None = None  # seconds since a preset's model last did
    reviewer: str | None = None  # its profile, if the outcome is its limit or its outage


def of_error(
    error: QueueError, finished: LandingRequest | None = None
) -> Failed | InfrastructureFailure:
    failure = attempt_blame.failure_of_attempt(error)
    return Failed(failure, error.message) if failure else InfrastructureFailure(error, finished)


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
    match decided:
        case Broken(log):
            return Failed(
                Failure("check_failed", attempt_blame.what_failed(log)),
                "the check failed before its review",
            )
        case RetryLater(why):
            return Stopped(why)
        case Refuse(text):
            return Failed(
                Failure("gate_refused", f"{text}\n{FIX_OR_INSIST}"), one_line(text, MAX_REASON)
            )
        case Revise(remarks):
            return SentBack(remarks)
        case AwaitApproval(text):
            return Waits(NeedsPerson("approval", text), result)


def conclude(queue: Queue, task_id: int, claim: Claim, report: Report, max_attempts: int) -> None:
    assert claim.profile is not None
    task = relays.spend(queue, task_id, report.usage)
    outcome = (
        report.outcome if report.reviewer else _unmasked(queue, task, claim.profile, report.outcome)
    )
    troubled = report.reviewer or claim.profile
    if isinstance(outcome, Unavailable):
        outages.record(queue, claim, troubled, outcome.reason, report.answered_ago is not None)
    elif report.answered_ago is not None and not isinstance(
        report.outcome, Unavailable | Limited | Stopped
    ):
        outages.record_answer(queue, claim.profile, queue.now - report.answered_ago)
    if isinstance(outcome, Limited):
        breakers.trip(queue, troubled, outcome.reason, outcome.until)
    if (
        isinstance(outcome, LoggedOut) and not claim.clone
    ):  # other machines have logins of their own
        breakers.trip(queue, troubled, outcome.reason)
    if not task.claim or task.claim.token != claim.token or task.status == "merging":
        return
    task = queue.change(
        task_id, work=replace(task.work, message=report.message, conversation=report.conversation)
    )
    caller = Caller(claim.token)
    match outcome:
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
            lifecycle.release(
                queue, task_id, caller, abridged(remarks, MAX_REASON), kind="changes_requested"
            )
        case Failed(failure, reason):
            if failure.kind not in (
                "gate_refused",
                "check_failed",
            ):  # the agent works, so there is no reason to pause it
                breakers.record_failure(queue, claim.profile, reason, task_id)
            failure = replace(failure, detail=tail_of(failure.detail))
            failures.count_attempt(
                queue, task_id, failure, abridged(reason, MAX_REASON), max_attempts
            )
        case InfrastructureFailure():
            _excuse(queue, task, outcome, claim.clone)
        case Unavailable() | Limited() if report.reviewer:
            lifecycle.release(
                queue, task_id, caller, f"it waits for its reviewer: {outcome.reason}"
            )
        case Unavailable(reason):
            lifecycle.release(queue, task_id, caller, reason, kind="agent_unavailable")
            queue.change(task_id, delay=MetOutage(queue.now))
        case Limited() | LoggedOut() | Stopped():
            lifecycle.release(queue, task_id, caller, outcome.reason)
            if isinstance(outcome, Limited) and outcome.is_guess:
                queue.change(task_id, delay=SeemedLimited())


def _unmasked(queue: Queue, task: Task, profile: str, outcome: AttemptResult) -> AttemptResult:
    """A task that speaks of a limit again, after other tasks have worked, was speaking of itself."""
    if isinstance(outcome, Unavailable) and outages.is_the_tasks_own(queue, task, profile):
        return Failed(Failure("agent_failed", outcome.output), outcome.reason)
    is_repeated = (
        isinstance(outcome, Limited) and outcome.is_guess and failures.seemed_limited(task)
    )
    if isinstance(outcome, Limited) and is_repeated and breakers.state(queue, profile) == "closed":
        return Failed(Failure("seemed_limited", outcome.reason), outcome.reason)
    return outcome


def _excuse(queue: Queue, task: Task, hindered: InfrastructureFailure, clone: str) -> None:
    error, finished = hindered
    excused = Excused(error.code, queue.now, hint=error.hint, clone=clone)
    if error.code == MESSAGE_REFUSED:  # the next agent can propose a better one
        excused = replace(excused, detail=tail_of(error.message), hint=_SET_A_TEMPLATE)
    if finished:
        queue.change(
            task.id, result=finished.result, work=replace(task.work, finished_head=finished.head)
        )
    failures.excuse(queue, task.id, excused, abridged(error.message, MAX_REASON))
