"""Updates the merge train's state with what each run that ends has shown."""

from enum import IntEnum

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Observation, Run
from agent_queue.core.landing.search import Search
from agent_queue.core.landing.train_state import FailedRun, Group, Suspect, TrainState, Unsteady

OUTAGE_STREAK = 4  # After so many red checks in a row, the bare target is tried.
CONTROLS = 2  # A failure among checks side by side is certain if so many of them passed.
# A candidate gets so many more if it fails other tests each time, or known flaky ones.
EXTRA_CHANCES = 3


class Weight(IntEnum):
    """This is how much a failure shows, where another check may have caused it."""

    HINT = 0  # It only sorts.
    LIKELY = 1  # It may be the first of the failures for which a branch is blamed.
    CERTAIN = 2


def finish(state: TrainState, number: int, seen: Observation | None) -> None:
    """Take in a run's result.

    None means that it has none, as when another machine has gone away.
    """
    run = state.running.pop(number, None)
    state.ended += 1
    if run and seen:
        state.wave.append((run, seen))
    read_results(state)


def read_results(state: TrainState) -> None:
    """Learn from the runs that have ended.

    Checks that may affect each other are read together, once the last of them has ended.
    """
    if state.running and not state.policy.are_independent:
        return

    wave = state.wave
    state.wave = []
    passes = [(run, seen) for run, seen in wave if seen.result == "passed"]
    failures = [(run, seen) for run, seen in wave if seen.result != "passed"]
    if len(passes) > 1:
        state.have_passed_together = True
    if passes and any(seen.result == "failed" for _, seen in failures):
        state.have_differed = True

    for run, seen in (*passes, *failures):
        _learn(state, run, seen, _weight(state, run, len(passes)))
    if any(run.job.focus is None for run, _ in passes):
        state.red_streak = 0
    if any(not run.is_trusted for run, _ in wave):
        state.waves_since_candidate += 1
    if not state.green:
        _single_out(state)


def _weight(state: TrainState, run: Run, passes_beside_it: int) -> Weight:
    """Return how far a failure of this run is believed, given how the checks beside it did."""
    if run.is_trusted or passes_beside_it >= CONTROLS:
        return Weight.CERTAIN
    if state.have_passed_together and state.have_differed and not state.surprises:
        return Weight.LIKELY
    return Weight.HINT


def _learn(state: TrainState, run: Run, seen: Observation, weight: Weight) -> None:
    """Update the state with one result, in the way that the purpose of its run calls for."""
    job = run.job
    if seen.result == "overdue":
        state.overdue_runs.add(run.number)
    # So a test that was cut short had only not finished yet.
    if seen.result == "passed" and seen.was_slow:
        state.unsteady = {
            test: entry
            for test, entry in state.unsteady.items()
            if entry.red.number not in state.overdue_runs
        }

    if job.purpose == "search":
        _learn_from_search(state, run, seen)
    elif job.purpose == "target" and job.focus:
        _learn_from_target_focus(state, run, job.focus, seen)
    elif job.purpose == "target":
        _learn_from_target(state, run, seen)
    elif job.purpose == "own_base":
        _learn_from_own_base(state, run, seen, weight)
    elif job.focus:
        _learn_from_suspect_focus(state, run, job.focus, seen)
    elif seen.result == "passed":
        _learn_from_pass(state, run)
    elif state.is_telling(run, seen.check):
        _learn_from_failure(state, run, seen, weight)


def _learn_from_pass(state: TrainState, run: Run) -> None:
    """Clear the branches of a whole check that passed. If it is trusted, they may land."""
    members = run.job.members
    for member in members:
        suspect = state.suspects.pop(member, None)
        if suspect and suspect.failed_in_wave and run.is_trusted:
            state.surprises += 1
    for group in state.groups:
        group.members = [member for member in group.members if member not in members]
    state.cleared.update(members)
    _note_witness(state, run)
    if run.is_trusted and run.base == state.tip:
        state.green.append(run)


def _note_witness(state: TrainState, run: Run) -> None:
    """Note for each suspect that failed before this pass that its failure was no outage."""
    for suspect in state.suspects.values():
        is_later = suspect.since is not None and run.began >= suspect.since
        if is_later and suspect.focus is None and suspect.check == run.job.check:
            suspect.is_witnessed = True


def _learn_from_failure(state: TrainState, run: Run, seen: Observation, weight: Weight) -> None:
    """Decide how a whole check that failed is followed up.

    It gets a second chance if only unsteady tests failed. Otherwise a lone branch becomes a
    suspect. Several are searched with what failed, or else become a group for whole checks to
    split.
    """
    members = run.job.members
    state.red_streak += 1
    if state.cleared.issuperset(members) and not state.policy.are_independent:
        state.surprises += 1

    parent = next((group for group in state.groups if members[0] in group.members), None)
    if parent:
        state.groups.remove(parent)

    suspect = state.suspects.get(members[0])
    may_use_names = _may_use_names(state, suspect, parent)
    focus = seen.focus if may_use_names and run.is_trusted else None
    if focus and focus.parts <= state.unsteady.keys():
        if seen.result == "overdue":
            state.times_overdue.update(members)
        if suspect is None and _gets_second_chance(state, focus):
            return
        may_use_names = False
        focus = None

    if len(members) == 1:
        _note_own_failure(state, run, seen, focus, may_use_names, weight)
    elif focus and run.base == state.tip and state.search is None:
        state.search = Search(run, focus)
    else:
        is_clash = parent is not None and parent.is_clash
        _suspect_group(state, run, seen, weight, may_use_names, is_clash)


def _may_use_names(state: TrainState, suspect: Suspect | None, parent: Group | None) -> bool:
    """Return whether a failure may be traced by the names of its tests, or that has misled us."""
    if state.second_chances > state.policy.reruns + EXTRA_CHANCES:
        return False
    if suspect:
        return suspect.may_use_names
    if parent:
        return parent.may_use_names
    return True


def _gets_second_chance(state: TrainState, focus: Focus) -> bool:
    """Count one more failure of unsteady tests, and return whether the batch is tried again.

    A flaky test passes in time, but one that depends on the tests before it fails in every whole
    check.
    """
    state.second_chances += 1
    allowed = state.policy.reruns + 1
    if focus.parts <= state.policy.known_flaky:
        allowed += EXTRA_CHANCES
    return state.second_chances <= allowed


def _suspect_group(
    state: TrainState,
    run: Run,
    seen: Observation,
    weight: Weight,
    may_use_names: bool,
    is_clash: bool = False,
) -> None:
    """Make a group of a failed run's branches that have not been cleared.

    If all of them have been, they are a semantic conflict, and fail only together.
    """
    members = [member for member in run.job.members if member not in state.cleared]
    if not members:
        members = list(run.job.members)
        is_clash = True
        state.cleared.difference_update(members)
    is_telling = (
        weight != Weight.HINT and seen.result != "overdue" and len(members) == len(run.job.members)
    )
    state.groups.append(Group(members, run, seen, state.ended, is_telling, may_use_names, is_clash))


def _note_own_failure(
    state: TrainState,
    run: Run,
    seen: Observation,
    focus: Focus | None,
    may_use_names: bool,
    weight: Weight,
) -> None:
    """Note that a branch has failed the whole check by itself."""
    member = run.job.members[0]
    state.cleared.discard(member)
    suspect = state.suspects.get(member)
    if suspect is None or suspect.check != seen.check or focus:
        suspect = Suspect(focus, may_use_names, seen.check)
        state.suspects[member] = suspect
    if run.is_trusted and focus is None and seen.result != "overdue":
        state.failed_alone.add(member)

    suspect.may_use_names = may_use_names
    suspect.failed_in_wave |= not run.is_trusted
    suspect.is_pointed_at = True
    if weight == Weight.CERTAIN or (weight == Weight.LIKELY and not suspect.failures):
        _count_failure(state, suspect, run, seen, weight)
    if weight != Weight.CERTAIN and run.job.purpose == "suspect":
        suspect.must_run_alone = True


def _count_failure(
    state: TrainState,
    suspect: Suspect,
    run: Run,
    seen: Observation,
    weight: Weight = Weight.CERTAIN,
) -> None:
    """Count a failure against a suspect. A run that was overdue only shows that it may hang."""
    if suspect.since is None:
        suspect.since = state.ended
    if seen.result == "overdue":
        state.times_overdue.update(run.job.members)
        suspect.has_hung = True
        suspect.was_overtaken = False
        return
    suspect.failures += 1
    if weight != Weight.CERTAIN:
        return
    suspect.is_confirmed = suspect.is_witnessed
    if run.job.purpose != "own_base":
        suspect.last_failure = FailedRun(run, seen)


def _single_out(state: TrainState) -> None:
    """Make a suspect of the last branch that is left of a group."""
    busy = state.busy
    for group in list(state.groups):
        if len(group.members) > 1 or busy.intersection(group.members):
            continue
        state.groups.remove(group)
        for member in group.members:
            state.suspects[member] = _last_of(state, group, member)


def _last_of(state: TrainState, group: Group, member: int) -> Suspect:
    """Return the last branch of a group as a suspect.

    The others have passed since, so the group's failure counts as the branch's first.
    """
    suspect = Suspect(None, group.may_use_names, group.seen.check, is_pointed_at=True)
    suspect.failed_in_wave = not group.red.is_trusted
    if group.is_telling:
        suspect.since, suspect.failures = group.since, 1
        suspect.is_witnessed = group.seen.check is None
    # Once all that stood below it has landed, that run was of this branch by itself.
    was_alone = group.red.job.members == (member,)
    if was_alone and group.red.is_trusted and group.seen.result != "overdue":
        suspect.last_failure = FailedRun(group.red, group.seen)
        state.failed_alone.add(member)
    return suspect


def _learn_from_search(state: TrainState, run: Run, seen: Observation) -> None:
    """Note what failed on one prefix of the stack, and end the search if that was the last.

    A recheck that fails begins a new search.
    """
    assert run.job.focus is not None
    failing = seen.parts.failing
    if not seen.parts.is_reported:
        failing = run.job.focus.parts
    if run.job.focus is state.recheck:
        state.recheck = None
        if not seen.parts.failing:
            return
        state.search = Search(run, run.job.focus)

    search = state.search
    if search is None:
        return
    search.record(run.job, failing)
    if run.job.members == search.stack and search.red.job.focus is None:
        _note_unsteady(state, search.red, seen.parts.passing)
    if search.next_job() is None:
        _end_search(state, search)


def _note_unsteady(state: TrainState, red: Run, parts: frozenset[str]) -> None:
    """Note that these tests failed in the run `red`, and have then passed alone."""
    if parts and red.number in state.overdue_runs:
        state.times_overdue.update(red.job.members)
    for part in parts:
        state.unsteady[part] = Unsteady(red, set(red.job.members))


def _end_search(state: TrainState, search: Search) -> None:
    """Make suspects of the branches that a search has found.

    If it found none, the whole check is tried again, or whole checks take over the search.
    """
    state.search = None
    culprits = search.culprits()
    for member, focus in culprits.items():
        state.cleared.discard(member)
        # It has failed on the whole stack, and on its own prefix.
        state.suspects[member] = Suspect(focus, since=state.ended, failures=2)
    if culprits:
        traced = search.focus.limited_to(search.intervals)
        state.recheck = traced._replace(tests=traced.tests + traced.unreached, unreached=())
        return
    if search.red.job.focus is None and search.focus.parts <= state.unsteady.keys():
        state.second_chances += 1
        return  # They all passed alone, so the whole check is tried again.

    if search.on_target:
        state.red_streak = OUTAGE_STREAK
    if search.red.job.focus is None:
        _suspect_group(state, search.red, Observation("failed"), Weight.HINT, may_use_names=False)


def _learn_from_suspect_focus(state: TrainState, run: Run, focus: Focus, seen: Observation) -> None:
    """Count a suspect's failure in the part that it failed before, or else let it go."""
    member = run.job.members[0]
    suspect = state.suspects[member]
    if seen.parts.failing:
        suspect.focus = focus.limited_to(seen.parts.failing)
        _count_failure(state, suspect, run, seen)
    elif suspect.since is None and seen.parts.is_reported:
        del state.suspects[member]  # Its repair has worked.
    elif _failed_only_out_of_context(suspect, focus) and seen.parts.passing == focus.parts:
        del state.suspects[member]
    elif suspect.last_failure and seen.parts.passing == focus.parts:
        _note_unsteady(state, suspect.last_failure.run, focus.parts)
        state.second_chances += 1
        del state.suspects[member]
    elif suspect.has_hung and not suspect.failures and seen.parts.passing == focus.parts:
        del state.suspects[member]  # It was only slow, or hung by chance.
    else:
        # It may fail only with other branches, so it has a whole check to itself after them.
        state.suspects[member] = Suspect(may_use_names=suspect.last_failure is None)


def _failed_only_out_of_context(suspect: Suspect, focus: Focus) -> bool:
    """Return whether the suspect failed with only its tests, and this run had their context.

    That is their whole files and the build steps.
    """
    if suspect.last_failure is None or not focus.in_context:
        return False
    earlier = suspect.last_failure.run.job.focus
    return earlier is not None and not earlier.in_context


def _learn_from_target_focus(state: TrainState, run: Run, focus: Focus, seen: Observation) -> None:
    """Narrow each suspect's focus to the parts that do not fail on the bare target too."""
    for member, suspect in state.suspects.items():
        own = suspect.focus
        if own is None or suspect.since is None or suspect.is_witnessed:
            continue
        if own.step != focus.step or not own.parts <= focus.parts:
            continue
        sound = own.parts - seen.parts.failing
        if not sound or not seen.parts.is_reported:
            # Either the target is red, or these tests need the others. Only whole checks can tell.
            state.suspects[member] = _without_focus(suspect)
            continue
        suspect.is_witnessed = True
        # A test that is new, or whose branch has been repaired, may now need the tests before it.
        passed_on_target = sound & seen.parts.passing
        in_context = not passed_on_target or state.waiting[member].failed_before is not None
        suspect.focus = own.limited_to(sound)._replace(in_context=in_context)


def _without_focus(suspect: Suspect) -> Suspect:
    """Return the suspect as one to judge by whole checks, keeping only a failure in one."""
    plain = Suspect(may_use_names=False, check=suspect.check, since=suspect.since)
    if suspect.last_failure and suspect.last_failure.run.job.focus is None:
        plain.failures = 1
        plain.last_failure = suspect.last_failure
    return plain


def _learn_from_target(state: TrainState, run: Run, seen: Observation) -> None:
    """Note whether the bare target is green or red. An untrusted failure only has it run again."""
    check = run.job.check
    if seen.result == "passed":
        if run.is_trusted:
            state.red_targets.pop(check, None)
        state.green_targets.add((check, run.base))
        _note_witness(state, run)
    elif not run.is_trusted:
        state.red_streak = OUTAGE_STREAK
    elif seen.result == "overdue":
        state.target_times_overdue += 1
    else:
        _note_red_target(state, run, seen)


def _note_red_target(state: TrainState, run: Run, seen: Observation) -> None:
    """Note that the target is red. Each branch is now tried by itself, since one may fix it."""
    state.red_targets[run.job.check] = run.began
    state.green_targets.discard((run.job.check, run.base))
    state.red_streak = 0
    state.failed_alone.clear()
    state.groups.clear()
    if run.job.check is None:
        for member in state.unjudged:
            state.suspects[member] = Suspect(seen.focus, since=run.began)


def _learn_from_own_base(state: TrainState, run: Run, seen: Observation, weight: Weight) -> None:
    """Note whether a suspect passes on the commit that it was written for.

    If it fails there although that commit was green, the failure counts against it.
    """
    member = run.job.members[0]
    suspect = state.suspects.get(member)
    if suspect is None:
        return
    if weight != Weight.CERTAIN:
        suspect.must_run_alone = True
        return
    suspect.passes_on_own_base = seen.result == "passed"
    if not suspect.passes_on_own_base and state.waiting[member].began_on_green:
        _count_failure(state, suspect, run, seen)
