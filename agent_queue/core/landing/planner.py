"""Decides what the merge train does next. One check at a time is a width of 1.

While all is green, each batch has one check. A failure that names tests or a step is traced with
only those. Any other is traced with whole checks, side by side where there is room. Unless the user
has said that checks are independent, those only sort the branches, and the check on which the
target moves runs by itself.
"""

from collections import defaultdict
from math import ceil

from agent_queue.core.landing import batch_sizing, blame
from agent_queue.core.landing.jobs import Action, Job, Publish, Reject, Run, Start
from agent_queue.core.landing.learning import CONTROLS, OUTAGE_STREAK
from agent_queue.core.landing.train_state import Group, TrainState

# So few new branches go straight into a candidate, since a screen would make each wait for two
# checks.
FEW = 3
# Cleared branches land once they have waited for so many waves, and so many runs.
MOST_WAVES = 3
MOST_SORTING_RUNS = 16
MOST_SURPRISES = 2  # After so many, checks are taken to affect each other, and run one at a time.

Needs = dict[int, list[Job]]  # the runs that each suspect still needs


def next_action(state: TrainState) -> Action | None:
    """Return what the train should do now, or None to wait for a run that is under way.

    A verdict comes first, then a stack that has passed, and then a new check.
    """
    needs: Needs = {}
    for member in state.in_order(state.suspects):
        verdict = blame.judge(state, member)
        if isinstance(verdict, Reject):
            return verdict
        if member not in state.busy:
            needs[member] = verdict
    if action := _publishing(state):
        return action

    if state.running and not state.policy.are_independent:
        return None
    free = _width(state) - len(state.running)
    if free <= 0 or any(run.job.focus for run in state.running.values()):
        return None
    if job := _urgent_job(state, needs):
        return _start_one(state, job)
    if free == 1 and not state.running:
        return _start_one(state, _only_job(state, needs))
    if state.policy.are_independent:
        return _start_one(state, _beside_others(state, needs, free))
    return _wave_or_one(state, needs, free)


def _width(state: TrainState) -> int:
    """Return how many checks may run at once, which is 1 once they have affected each other."""
    if state.surprises >= MOST_SURPRISES:
        return 1
    return state.policy.width


def _start_one(state: TrainState, job: Job | None) -> Start | None:
    """Return the start of one trusted check, unless there is no job or it is running already."""
    if job is None or _is_running(state, job):
        return None
    return Start((job,), is_trusted=True)


def _publishing(state: TrainState) -> Publish | Reject | None:
    """Return the publication of the largest stack that has passed, with what was flaky in it.

    A branch that added a flaky test is refused instead. Nothing lands that would outdate a running
    candidate or a search.
    """
    if not state.green or state.search or _has_running(state, "candidate"):
        return None
    run = max(state.green, key=lambda each: len(each.job.members))
    members = set(run.job.members)
    recovered: dict[Run, set[str]] = defaultdict(set)
    for test, (red, stack) in state.unsteady.items():
        if stack <= members:
            recovered[red].add(test)

    flaky_tests: set[str] = set()
    flaky_branches = state.failed_alone & members
    for red, tests in recovered.items():
        for member in run.job.members:
            # If an older test failed too, the cause is more likely to be the machine.
            if red.base == run.base and tests <= state.waiting[member].new_tests:
                return Reject(member, "flaky", red, frozenset(tests))
        if len(tests) <= blame.FEW_TESTS:
            flaky_tests |= tests
        else:
            flaky_branches.add(run.job.members[-1])
    return Publish(run, frozenset(flaky_branches), frozenset(flaky_tests))


def _has_running(state: TrainState, purpose: str) -> bool:
    return any(run.job.purpose == purpose for run in state.running.values())


def _urgent_job(state: TrainState, needs: Needs) -> Job | None:
    """Return a quick run that only repeats what failed, or one that may show an outage."""
    if state.search:
        return state.search.next_job()
    if state.red_streak >= OUTAGE_STREAK and not state.red_targets:
        return Job("target", times_overdue=state.target_times_overdue)
    for member, jobs in needs.items():
        suspect = state.suspects[member]
        if jobs[0].focus and (not suspect.has_hung or suspect.was_overtaken):
            return jobs[0]
    return None


def _only_job(state: TrainState, needs: Needs) -> Job | None:
    """Return the best use of a check that runs by itself.

    Such a check lands its branches if it passes.
    """
    for member, jobs in needs.items():
        suspect = state.suspects[member]
        # Good work goes first, and its pass spares the bare target a run.
        is_due = suspect.was_overtaken or (suspect.is_pointed_at and not suspect.has_hung)
        if (is_due and not suspect.awaits_witness) or state.red_targets:
            return jobs[0]

    if state.groups:
        return Job("candidate", _with_cleared(state, _first_half(state.groups[0])))
    if candidate := _candidate(state, may_screen=False):
        return candidate
    if needs:
        first_jobs = next(iter(needs.values()))
        return first_jobs[0]
    return _candidate(state, may_screen=False, with_deferred=True)


def _first_half(group: Group) -> tuple[int, ...]:
    return tuple(group.members[: len(group.members) // 2])


def _with_cleared(state: TrainState, members: tuple[int, ...]) -> tuple[int, ...]:
    """Return these branches, and on top of them as many cleared ones as fit in a batch."""
    room = state.policy.batch - len(members)
    return (*members, *state.in_order(state.cleared - state.deferred)[:room])


def _candidate(
    state: TrainState, may_screen: bool = True, with_deferred: bool = False
) -> Job | None:
    """Return a check of the branches that may land next, if one can start now.

    They are the cleared ones, and new ones unless those are being screened. A semantic conflict is
    halved first, and a recheck that is due runs before the whole check.
    """
    if _has_running(state, "candidate") or state.green:
        return None
    clash = next((group for group in state.groups if group.is_clash), None)
    if clash and not state.busy.intersection(clash.members):
        return Job("candidate", _first_half(clash))

    members = list(state.cleared)
    if not (may_screen and _is_screening(state)):
        members += state.unjudged[: _batch_size(state)]
    if not with_deferred:
        members = [member for member in members if member not in state.deferred]
    stack = tuple(state.in_order(members)[: state.policy.batch])
    if not stack:
        return None
    if state.recheck:
        return Job("search", stack, state.recheck)
    return Job("candidate", stack, times_overdue=state.patience_for(stack))


def _is_screening(state: TrainState) -> bool:
    """Return whether new branches are sorted before they join a candidate."""
    return any(_recent_failures(state)) and len(state.unjudged) > FEW


def _recent_failures(state: TrainState) -> list[bool]:
    """Return whether each recent landing failed, counting those that are still being judged."""
    suspects = [each for each in state.suspects.values() if each.is_pointed_at and not each.focus]
    open_failures = [True] * (len(state.groups) + len(suspects))
    passes = [False] * len(state.cleared)
    return [*state.policy.recent_failures, *open_failures, *passes]


def _batch_size(state: TrainState) -> int:
    """Return the most branches that share a check without having been cleared."""
    return batch_sizing.batch_size(_recent_failures(state), state.policy.batch)


def _beside_others(state: TrainState, needs: Needs, free: int) -> Job | None:
    """Return a check for a free place, where checks are independent and so never wait."""
    if candidate := _candidate(state):
        return candidate
    if jobs := _sorting_jobs(state, needs, free):
        return jobs[0]
    if state.running:
        return None
    return _only_job(state, needs)


def _wave_or_one(state: TrainState, needs: Needs, free: int) -> Start | None:
    """Choose between a wave of checks that sort, and one check that may land."""
    is_overdue = (
        state.waves_since_candidate >= max(MOST_WAVES, MOST_SORTING_RUNS // free)
        or len(state.cleared) >= state.policy.batch
    )
    if state.cleared and is_overdue and (candidate := _candidate(state)):
        return _start_one(state, candidate)

    has_room_for_controls = free > CONTROLS + 1
    shared: Needs = {}
    for member, wanted in needs.items():
        if not _must_run_alone(state, member, has_room_for_controls):
            shared[member] = wanted
        elif state.suspects[member].was_overtaken and not state.suspects[member].awaits_witness:
            return _start_one(state, wanted[0])

    controls = []
    if has_room_for_controls and any(state.suspects[member].is_pointed_at for member in shared):
        # If the bare target passes beside a suspect, the suspect's failure is believed.
        controls = [Job("target")] * CONTROLS
        shared = {
            member: [job for job in jobs if job != Job("target")] for member, jobs in shared.items()
        }

    jobs = [*_sorting_jobs(state, shared, free - len(controls)), *controls]
    if len(jobs) > 1:
        return Start(tuple(jobs), is_trusted=False)
    return _start_one(state, _only_job(state, needs))


def _must_run_alone(state: TrainState, member: int, has_room_for_controls: bool) -> bool:
    """Return whether a check that runs beside others could not judge this suspect."""
    suspect = state.suspects[member]
    if (
        suspect.must_run_alone
        or suspect.has_hung
        or suspect.focus
        or suspect.check
        or state.red_targets
    ):
        return True
    return suspect.failures > 0 and not has_room_for_controls


def _sorting_jobs(state: TrainState, needs: Needs, free: int) -> list[Job]:
    """Return up to `free` checks that judge suspects, split red groups and screen new branches."""
    jobs: list[Job] = []
    for wanted in needs.values():
        jobs += [job for job in wanted if job not in jobs and not _is_running(state, job)]
    fresh = []
    if _is_screening(state) or (jobs and not state.policy.are_independent):
        fresh = [member for member in state.unjudged if member not in state.deferred]

    groups = [group for group in state.groups if not group.is_clash and _idle(state, group)]
    for place, group in enumerate(groups):
        share = ceil((free - len(jobs)) / (len(groups) - place))
        jobs += _split(state, group, max(1, share))

    while fresh and len(jobs) < free:
        size = min(ceil(len(fresh) / (free - len(jobs))), _batch_size(state))
        jobs.append(Job("screen", tuple(fresh[:size])))
        fresh = fresh[size:]
    return jobs[:free]


def _is_running(state: TrainState, job: Job) -> bool:
    return any(run.job == job for run in state.running.values())


def _idle(state: TrainState, group: Group) -> list[int]:
    """Return the group's branches that are in no running check."""
    return [member for member in group.members if member not in state.busy]


def _split(state: TrainState, group: Group, checks: int) -> list[Job]:
    """Return up to so many checks, each of one part of a red group.

    One part is left unchecked if need be, since it holds the bad branch when the others pass.
    """
    members = _idle(state, group)
    size = ceil(len(members) / (checks + 1))
    if len(members) <= checks:
        size = 1
    parts = [tuple(members[start : start + size]) for start in range(0, len(members), size)]
    return [Job("screen", part) for part in parts[:checks]]
