"""Decides when a branch is to blame.

It must fail by itself, the same thing must then pass without it, and it must fail again.
"""

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Job, Observation, Reject
from agent_queue.core.landing.train_state import Suspect, TrainState
from agent_queue.core.text import unique

# A test may fail twice by chance, so it must fail more often if it is cheap to run, or if it has
# been flaky.
EXTRA_FOR_FEW_TESTS = 2
EXTRA_FOR_FLAKY_TESTS = 5
EXTRA_FOR_FLAKY_CHECK = 2
FEW_TESTS = 3  # More are unlikely to fail together by chance.


def judge(state: TrainState, member: int) -> Reject | list[Job]:
    """Return the verdict on a suspect, or else the runs that it still needs, best first."""
    suspect = state.suspects[member]
    by_itself = Job("suspect", (member,), suspect.focus, times_overdue=state.times_overdue[member])
    if verdict := _without_rerun(state, member, suspect):
        return verdict
    if not suspect.failures or _is_on_red_target(state, suspect):
        return [by_itself]

    target_jobs = []
    if _needs_target(state, suspect):
        target_jobs.append(_target_job(state, suspect))
    own_base_jobs = []
    if _may_have_clashed(state, member, suspect):
        own_base_jobs.append(Job("own_base", (member,), suspect.focus, suspect.check))
    if suspect.last_failure is None:
        return [*target_jobs, by_itself, *own_base_jobs]

    jobs = target_jobs + own_base_jobs
    if not _has_failed_enough(state, suspect, suspect.last_failure.seen):
        jobs.append(by_itself)
    if jobs:
        return jobs
    if suspect.passes_on_own_base:
        return Reject(member, "clash", suspect.last_failure.run)
    return Reject(member, "branch", suspect.last_failure.run)


def _without_rerun(state: TrainState, member: int, suspect: Suspect) -> Reject | None:
    """Return a verdict that needs no more runs: the target is red, or the check cannot fail."""
    if suspect.last_failure is None:
        return None
    run, seen = suspect.last_failure
    if _is_on_red_target(state, suspect) and run.base == state.tip:
        return Reject(member, "target", run)
    if seen.result == "useless_check" and run.is_trusted:
        return Reject(member, "check", run)
    if seen.result == "cannot_fail" and run.is_trusted:
        return Reject(member, "branch", run)
    return None


def _is_on_red_target(state: TrainState, suspect: Suspect) -> bool:
    """Return whether the bare target has failed since the suspect first did.

    A target that was red before that may have recovered, so it is asked again.
    """
    red_at = state.red_targets.get(suspect.check)
    return red_at is not None and suspect.since is not None and red_at >= suspect.since


def _needs_target(state: TrainState, suspect: Suspect) -> bool:
    """Return whether the bare target must run, to show that it does not fail in the same way."""
    if not suspect.is_witnessed:
        return True
    if suspect.focus or suspect.last_failure is None:
        return False
    return (suspect.check, suspect.last_failure.run.base) not in state.green_targets


def _target_job(state: TrainState, suspect: Suspect) -> Job:
    """Return a run of the bare target that serves all suspects which failed in the same step."""
    focus = suspect.focus
    if focus is None:
        return Job("target", check=suspect.check, times_overdue=state.target_times_overdue)
    if not focus.tests:
        return Job("target", focus=focus)

    tests: list[str] = []
    for other in state.suspects.values():
        if other.focus and other.focus.step == focus.step and not other.is_witnessed:
            tests += other.focus.tests
    return Job("target", focus=focus._replace(tests=unique(tests)))


def _may_have_clashed(state: TrainState, member: int, suspect: Suspect) -> bool:
    """Return whether the suspect was written for another commit, and is yet to be tried there."""
    failed_on = suspect.last_failure.run.base if suspect.last_failure else state.tip
    return (
        state.waiting[member].own_base not in (None, failed_on)
        and suspect.passes_on_own_base is None
    )


def _is_cheap(focus: Focus) -> bool:
    """Return whether the focus is only a few tests, which run without their files or builds."""
    return 0 < len(focus.tests) <= FEW_TESTS and not focus.in_context


def _has_failed_enough(state: TrainState, suspect: Suspect, last: Observation) -> bool:
    """Return whether the suspect has failed too often for that to be chance."""
    reruns = state.policy.reruns
    if not reruns:
        return True
    failed = suspect.focus or last.focus
    flaky = state.policy.known_flaky | state.unsteady.keys()
    if failed and failed.parts <= flaky:
        reruns += EXTRA_FOR_FLAKY_TESTS if suspect.focus else EXTRA_FOR_FLAKY_CHECK
    elif suspect.focus and _is_cheap(suspect.focus) and not suspect.has_hung:
        reruns += EXTRA_FOR_FEW_TESTS
    return suspect.is_confirmed and suspect.failures > reruns
