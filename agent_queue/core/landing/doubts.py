"""Gathers what is known of a branch before the merge train has checked it."""

from agent_queue.core import attempt_blame
from agent_queue.core.checks import focus
from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing import verdicts
from agent_queue.core.landing.jobs import Branch
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import CheckFailed, Landing, LandingRequest, Merged
from agent_queue.core.queue import Queue


def of(queue: Queue, landing: Landing) -> Branch:
    """Return what the planner should know of a landing: its own base, and how it failed before."""
    request = landing.request
    check = request.route.check or Check()
    branch = Branch(new_tests=frozenset(request.new_tests))
    if request.since and attempt_blame.may_clash(request):
        is_green = verdicts.has_passed(queue, request.since, check.command)
        branch = branch._replace(own_base=request.since, began_on_green=is_green)

    tests_step = next((step for step in check.steps if step.kind == "tests"), None)
    if request.failing_tests and tests_step:
        return branch._replace(
            is_doubtful=True, failed_before=focus.on_step(check, tests_step, request.failing_tests)
        )
    if failure := _last_failure(queue, request):
        return branch._replace(is_doubtful=True, failed_before=_focus_on(check, failure))
    return branch


def _last_failure(queue: Queue, request: LandingRequest) -> CheckFailed | None:
    """Return how the same task or branch last failed its check, unless it has landed since."""
    for _, earlier in sorted(queue.ledger.landings.items(), reverse=True):
        if not _is_same_work(earlier.request, request):
            continue
        if isinstance(earlier.outcome, Merged):
            return None
        if isinstance(earlier.outcome, CheckFailed):
            return earlier.outcome
    return None


def _is_same_work(one: LandingRequest, other: LandingRequest) -> bool:
    """Return whether two requests are for the same task, or else for the same branch."""
    if one.task or other.task:
        return one.task == other.task
    return (one.branch, one.clone) == (other.branch, other.clone)


def _focus_on(check: Check, failure: CheckFailed) -> Focus | None:
    """Return the part of the check in which an earlier landing failed, if it still has it."""
    step = next((step for step in check.steps if step.name == failure.log.step), None)
    if step is None:
        return None
    return focus.on_step(check, step, [test for test, _ in failure.log.failed_tests])
