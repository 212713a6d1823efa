"""When a branch is to blame: it fails by itself, the same thing then passes without it, and it fails again."""

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Job, Observation, Reject
from agent_queue.core.landing.train_state import Suspect, TrainState

# A test may fail twice by chance, so it must fail more often if it is cheap to run, or if it has been flaky.
EXTRA_FOR_FEW_TESTS = 2
EXTRA_FOR_FLAKY_TESTS = 5
EXTRA_FOR_FLAKY_CHECK = 2
FEW_TESTS = 3  # More are unlikely to fail together by chance.


def judge(state: TrainState, member: int) -> Reject | list[Job]:
    """Return the verdict on a suspect, or else the runs that it still needs, in the order in which they help."""
    suspect = state.suspects[member]
    by_itself = Job("suspect", (member,), suspect.focus, times_overdue=state.times_overdue[member])
    if verdict := _without_rerun(state, member, suspect):
        return verdict
    if not suspect.failures or _is_on_red_target(state, suspect):
        return [by_itself]

    jobs = []
    if _needs_target(state, suspect):
        jobs.append(_target_job(state, suspect))
    if _may_have_clashed(state, member, suspect):
        jobs.append(Job("own_base", (member,), suspect.focus, suspect.check))
    if suspect.last_failure is None:
        jobs.insert(int(_needs_target(state, suspect)), by_itself)
        return jobs
    if not _has_failed_enough(state, suspect, suspect.last_failure[1]):
        jobs.append(by_itself)
    if jobs:
        return jobs
    if suspect.passes_on_own_base:
        return Reject(member, "clash", suspect.last_failure[0])
    return Reject(member, "branch", suspect.last_failure[0])


def _without_rerun(state: TrainState, member: int, suspect: Suspect) -> Reject | None:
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
    """A target that was red before the branch first failed may have recovered since, so it is asked again."""
    red = state.red_targets.get(suspect.check)
    return red is not None and suspect.since is not None and red[0] >= suspect.since


def _needs_target(state: TrainState, suspect: Suspect) -> bool:
    if not suspect.is_witnessed:
        return True
    if suspect.focus or suspect.last_failure is None:
        return False
    return (suspect.check, suspect.last_failure[0].base) not in state.green_targets


def _target_job(state: TrainState, suspect: Suspect) -> Job:
    """One run of the bare target serves all suspects that failed in the same step."""
    if suspect.focus is None:
        return Job("target", check=suspect.check, times_overdue=state.target_times_overdue)
    focuses = (
        other.focus for other in state.suspects.values() if other.focus and not other.is_witnessed
    )
    tests = [test for focus in focuses if focus.step == suspect.focus.step for test in focus.tests]
    if not suspect.focus.tests:
        return Job("target", focus=suspect.focus)
    return Job("target", focus=suspect.focus._replace(tests=tuple(dict.fromkeys(tests))))


def _may_have_clashed(state: TrainState, member: int, suspect: Suspect) -> bool:
    failed_on = suspect.last_failure[0].base if suspect.last_failure else state.tip
    return (
        state.waiting[member].own_base not in (None, failed_on)
        and suspect.passes_on_own_base is None
    )


def _is_cheap(focus: Focus) -> bool:
    return 0 < len(focus.tests) <= FEW_TESTS and not focus.in_context


def _has_failed_enough(state: TrainState, suspect: Suspect, last: Observation) -> bool:
    reruns = state.policy.reruns
    if not reruns:
        return True
    failed = suspect.focus or last.focus
    if failed and failed.parts <= state.policy.known_flaky | state.unsteady.keys():
        reruns += EXTRA_FOR_FLAKY_TESTS if suspect.focus else EXTRA_FOR_FLAKY_CHECK
    elif suspect.focus and _is_cheap(suspect.focus) and not suspect.has_hung:
        reruns += EXTRA_FOR_FEW_TESTS
    return suspect.is_confirmed and suspect.failures > reruns
