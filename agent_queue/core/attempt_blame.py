"""Whose fault a failure is. Nobody is blamed for what they did not do."""

from typing import TypeGuard

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import (
    CheckFailed,
    CheckLog,
    Conflicted,
    Errored,
    LandingRequest,
    LandingResult,
    Merged,
    TargetRed,
)
from agent_queue.core.model.status import Failure, FailureKind
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.text import clipped, last_lines, listing, one_line, printable, tail_of

_TESTS_IN_A_BRIEF = 15
_MESSAGE_LENGTH = 600
_OUTPUT_ENDS = "Its output ends:"

# What an agent left in its worktree. Every other error is ours, or the machine's.
_AGENTS_ERRORS: tuple[FailureKind, ...] = (
    "conflict_markers",
    "commit_refused",
    "nested_work",
    "add_refused",
)


def failure_of_landing(outcome: LandingResult) -> Failure | None:
    """Return the failure to charge to the task, or None if the task is not at fault."""
    if isinstance(outcome, Conflicted) and outcome.clash:
        return Failure("clash", outcome.clash, outcome.files)
    if isinstance(outcome, Conflicted):
        return Failure("conflict", files=outcome.files)
    if isinstance(outcome, CheckFailed):
        return Failure("check_failed", _flaky_note(outcome) + what_failed(outcome.log))
    return None


def _flaky_note(outcome: CheckFailed) -> str:
    """Return a line that tells the agent which of its new tests are flaky, if any are."""
    if not outcome.flaky_tests:
        return ""
    return (
        "Your new tests are flaky, as they failed and then passed on one commit. "
        f"Make them reliable: {listing(outcome.flaky_tests)}\n"
    )


def what_failed(log: CheckLog) -> str:
    """Return the failed step, the failed tests with their messages, and the end of the output."""
    lines = [f"The step `{log.step}` failed."] if log.step else []
    for test, message in log.failed_tests[:_TESTS_IN_A_BRIEF]:
        lines.append(f"Failed: {one_line(test, 300)}")
        lines += [f"  {line}" for line in clipped(printable(message), _MESSAGE_LENGTH).splitlines()]
    if len(log.failed_tests) > _TESTS_IN_A_BRIEF:
        lines.append("More tests failed.")
    if not lines:
        return log.tail
    if log.tail:
        lines += [_OUTPUT_ENDS, log.tail]
    return "\n".join(lines)


def in_short(failure: str, limit: int) -> str:
    """Return the tests that `what_failed` has named, or else the end of what was printed."""
    named, mark, _ = failure.partition(f"\n{_OUTPUT_ENDS}\n")
    if mark and "Failed: " in named:
        return clipped(named, limit)
    return last_lines(failure, limit)


def may_clash(request: LandingRequest) -> bool:
    """Return whether a failed request is worth checking on its own base before it is blamed.

    If it passes there, the failure is a semantic conflict. Only a task has attempts to lose.
    """
    return request.task is not None and request.since is not None and not request.takes_in_target


def yields_to_others(queue: Queue, task: Task, outcome: LandingResult, max_attempts: int) -> bool:
    """Return whether a failed landing costs no attempt, because another task landed meanwhile.

    That holds for a semantic conflict, and for a conflict that would use up the last attempt. Each
    time takes another task's landing, so the free tries come to an end.
    """
    is_last_conflict = isinstance(outcome, Conflicted) and task.attempts + 1 >= max_attempts
    is_semantic_conflict = isinstance(outcome, CheckFailed) and outcome.is_clash
    is_defined_twice = isinstance(outcome, Conflicted) and bool(outcome.clash)
    if not (is_last_conflict or is_semantic_conflict or is_defined_twice):
        return False

    claimed_at = task.claim.started_at if task.claim else queue.now
    failed_at = task.failure.at if task.failure else 0
    began = max(claimed_at, failed_at)
    return any(
        isinstance(landing.outcome, Merged)
        and landing.closed_at > began
        and landing.request.task not in (None, task.id)
        for landing in queue.ledger.landings.values()
    )


def failure_of_attempt(error: QueueError) -> Failure | None:
    """Return the failure to charge to the agent, or None if the error is not its fault."""
    if _is_agents(error.code):
        return Failure(error.code, tail_of(error.message))
    return None


def _is_agents(code: str) -> TypeGuard[FailureKind]:
    """Return whether the error comes from what an agent left in its worktree."""
    return code in _AGENTS_ERRORS


def may_be_this_machines(outcome: LandingResult) -> bool:
    """Return whether the fault may be this machine's, so that another might land the request."""
    return isinstance(outcome, Errored | TargetRed)
