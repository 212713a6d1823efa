"""Whose fault a setback is. Nobody is blamed for what they did not do."""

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
from agent_queue.core.text import clipped, listing, one_line, printable, tail_of

_TESTS_IN_A_BRIEF, _MESSAGE_LENGTH = 15, 600

# What an agent left in its worktree. Every other error is ours, or the machine's.
_AGENTS_ERRORS: tuple[FailureKind, ...] = (
    "conflict_markers",
    "commit_refused",
    "nested_work",
    "add_refused",
)


def failure_of_landing(outcome: LandingResult) -> Failure | None:
    """None if the task is not at fault."""
    if isinstance(outcome, Conflicted):
        return Failure("conflict", files=outcome.files)
    if isinstance(outcome, CheckFailed):
        return Failure("check_failed", _flaky_note(outcome) + what_failed(outcome.log))
    return None


def _flaky_note(outcome: CheckFailed) -> str:
    if not outcome.flaky_tests:
        return ""
    tests = listing(outcome.flaky_tests)
    return f"Your new tests are flaky, as they failed and then passed on one commit. Make them reliable: {tests}\n"


def what_failed(log: CheckLog) -> str:
    """Return the failed step, the failed tests with their messages, and then the end of the output."""
    lines = [f"The step `{log.step}` failed."] if log.step else []
    for test, message in log.failed_tests[:_TESTS_IN_A_BRIEF]:
        lines.append(f"Failed: {one_line(test, 300)}")
        lines += [f"  {line}" for line in clipped(printable(message), _MESSAGE_LENGTH).splitlines()]
    if len(log.failed_tests) > _TESTS_IN_A_BRIEF:
        lines.append("More tests failed.")
    if not lines:
        return log.tail
    return "\n".join([*lines, "Its output ends:", log.tail])


def may_clash(request: LandingRequest) -> bool:
    """Whether it is worth checking on its own base, before it is blamed. Only a task has attempts to lose."""
    return request.task is not None and request.since is not None and not request.takes_in_target


def yields_to_others(queue: Queue, task: Task, outcome: LandingResult, max_attempts: int) -> bool:
    """Then it goes back to its agent at no cost. Each time takes another task's landing, so that comes to an end."""
    is_last_conflict = isinstance(outcome, Conflicted) and task.attempts + 1 >= max_attempts
    if not (is_last_conflict or (isinstance(outcome, CheckFailed) and outcome.is_clash)):
        return False
    began = max(
        task.claim.started_at if task.claim else queue.now, task.failure.at if task.failure else 0
    )
    landed = (each for each in queue.ledger.landings.values() if isinstance(each.outcome, Merged))
    return any(
        each.closed_at > began and each.request.task not in (None, task.id) for each in landed
    )


def failure_of_attempt(error: QueueError) -> Failure | None:
    """None if the agent is not at fault."""
    return Failure(error.code, tail_of(error.message)) if _is_agents(error.code) else None


def _is_agents(code: str) -> TypeGuard[FailureKind]:
    return code in _AGENTS_ERRORS


def may_be_this_machines(outcome: LandingResult) -> bool:
    """Then another machine might land the same request."""
    return isinstance(outcome, Errored | TargetRed)
