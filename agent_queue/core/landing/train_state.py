"""Holds what the merge train knows of its branches, and updates it as they come and go."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Branch, Job, Observation, Policy, Run, Stack
from agent_queue.core.landing.search import Search
from agent_queue.core.model.check import Check


class FailedRun(NamedTuple):
    run: Run
    seen: Observation


class Unsteady(NamedTuple):
    """A test failed in the whole check `red`, and then passed alone."""

    red: Run
    members: set[int]  # the branches of that check that still wait


@dataclass
class Group:
    """These branches failed together, and only whole checks can tell which of them is bad."""

    members: list[int]
    red: Run
    seen: Observation
    since: int  # how many runs had ended when they failed
    is_telling: bool  # Their failure is believed, and no other branch had a part in it.
    may_use_names: bool = True  # This is false once their failed tests have not failed again alone.
    is_clash: bool = False  # Each has passed apart, so they must be tried on top of each other.


@dataclass
class Suspect:
    """This branch is kept out of batches until it has been judged by itself."""

    focus: Focus | None = None
    may_use_names: bool = True
    check: Check | None = None  # another project's, if that is what it failed
    since: int | None = None  # how many runs had ended at its first failure
    failures: int = 0
    last_failure: FailedRun | None = None  # by itself on the target
    is_pointed_at: bool = False  # A search with whole checks has led to it.
    is_witnessed: bool = False  # Since its first failure, the same thing has passed without it.
    is_confirmed: bool = False  # After that pass, it has failed again.
    passes_on_own_base: bool | None = None
    has_hung: bool = False
    must_run_alone: bool = False  # Checks side by side could not judge it.
    failed_in_wave: bool = False
    was_overtaken: bool = False

    @property
    def awaits_witness(self) -> bool:
        """Return whether the next pass of other work would spare the bare target a run."""
        return self.failures > 0 and not self.is_witnessed and self.check is None


@dataclass
class TrainState:
    """This is all that the planner knows. A branch, or member, is the id of a landing."""

    tip: str
    policy: Policy = field(default_factory=Policy)
    waiting: dict[int, Branch] = field(default_factory=dict)  # in order of arrival
    deferred: set[int] = field(default_factory=set)  # They conflict with others that wait.
    # They have passed, but not on a commit that may land.
    cleared: set[int] = field(default_factory=set)
    groups: list[Group] = field(default_factory=list)
    suspects: dict[int, Suspect] = field(default_factory=dict)
    search: Search | None = None
    # It runs before the next candidate, since one bad branch may have hidden another.
    recheck: Focus | None = None
    green: list[Run] = field(default_factory=list)  # The target may move to any of these.

    running: dict[int, Run] = field(default_factory=dict)
    # These await the others that began with them.
    wave: list[tuple[Run, Observation]] = field(default_factory=list)
    waves_since_candidate: int = 0
    started: int = 0
    ended: int = 0

    green_targets: set[tuple[Check | None, str]] = field(default_factory=set)
    # For each check that fails on the tip, this is how many runs had ended as its run began.
    red_targets: dict[Check | None, int] = field(default_factory=dict)
    target_times_overdue: int = 0
    times_overdue: Counter[int] = field(default_factory=Counter)  # for each branch
    overdue_runs: set[int] = field(default_factory=set)
    red_streak: int = 0

    unsteady: dict[str, Unsteady] = field(default_factory=dict)  # by test
    # Since the last landing, so many candidates were retried for such tests.
    second_chances: int = 0
    # If one of these lands, the check is flaky.
    failed_alone: set[int] = field(default_factory=set)
    # So checks side by side do not fight over something like a port.
    have_passed_together: bool = False
    have_differed: bool = False  # So they do not all report on one and the same build.
    # So often, a check that ran by itself has contradicted checks that ran side by side.
    surprises: int = 0

    @property
    def busy(self) -> set[int]:
        """Return the branches that are in a running check."""
        return {member for run in self.running.values() for member in run.job.members}

    @property
    def unjudged(self) -> list[int]:
        """Return the branches that are neither cleared, suspected nor being checked, in order."""
        judged = {*self.cleared, *self.suspects, *self.busy}
        judged.update(member for group in self.groups for member in group.members)
        return [member for member in self.waiting if member not in judged]

    @property
    def kept_runs(self) -> set[int]:
        """Return the numbers of the runs whose commits or logs may still be needed."""
        runs = [*self.running.values(), *self.green, *(group.red for group in self.groups)]
        runs += [run for run, _ in self.wave]
        runs += [entry.red for entry in self.unsteady.values()]
        runs += [
            suspect.last_failure.run for suspect in self.suspects.values() if suspect.last_failure
        ]
        if self.search:
            runs.append(self.search.red)
        return {run.number for run in runs}

    def admit(self, member: int, branch: Branch) -> None:
        """Add a branch. One that has failed before begins as a suspect."""
        self.waiting[member] = branch
        if branch.is_doubtful:
            self.suspects[member] = Suspect(branch.failed_before)

    def begin(self, job: Job, is_trusted: bool) -> Run:
        """Note that the job has started on the tip, and return its run."""
        self.started += 1
        run = Run(self.started, job, self.tip, self.ended, is_trusted)
        self.running[run.number] = run
        return run

    def land(self, members: Stack, tip: str) -> None:
        """Note that these branches have passed, and that the target has moved to them."""
        for member in members:
            self._remove(member)
        self.unsteady = {test: entry for test, entry in self.unsteady.items() if entry.members}
        for group in self.groups:
            group.red = _carried_over(group.red, self.tip, members, tip)
        for suspect in self.suspects.values():
            suspect.was_overtaken = True
        self.waves_since_candidate = 0
        self.second_chances = 0
        self.green_targets.add((None, tip))
        self._go_on_from(tip)

    def move_to(self, tip: str) -> None:
        """Note that someone else has moved the target.

        That may fix a test, whose pass then shows no flakiness.
        """
        self.unsteady.clear()
        self._go_on_from(tip)

    def _go_on_from(self, tip: str) -> None:
        """Keep what was learnt on a tip that was green, and forget the rest."""
        self.tip = tip
        self.green = []
        self.search = None
        self.red_targets = {}
        self.deferred.clear()
        self.target_times_overdue = 0
        self.running = {
            number: run for number, run in self.running.items() if _outlasts_its_base(run)
        }
        self.groups = [
            group for group in self.groups if self.is_telling(group.red, group.seen.check)
        ]
        for suspect in self.suspects.values():
            failure = suspect.last_failure
            if failure and not self.is_telling(failure.run, suspect.check):
                suspect.last_failure = None
                suspect.is_confirmed = False

    def drop(self, member: int) -> None:
        """Note that a branch was refused or withdrawn.

        It may explain any failure that it had a part in.
        """
        self.groups = [group for group in self.groups if member not in group.members]
        self.unsteady = {
            test: entry for test, entry in self.unsteady.items() if member not in entry.members
        }
        self.running = {
            number: run for number, run in self.running.items() if member not in run.job.members
        }
        self.wave = [(run, seen) for run, seen in self.wave if member not in run.job.members]
        self.green = [run for run in self.green if member not in run.job.members]
        if self.search and member in self.search.stack:
            self.search = None
        self.deferred.clear()
        self.second_chances = 0
        self._remove(member)

    def _remove(self, member: int) -> None:
        del self.waiting[member]
        self.cleared.discard(member)
        self.failed_alone.discard(member)
        self.times_overdue.pop(member, None)
        self.suspects.pop(member, None)
        for _, members in self.unsteady.values():
            members.discard(member)

    def is_telling(self, red: Run, check: Check | None) -> bool:
        """Return whether a failed run still counts: it was on this tip, or on a green one."""
        return red.base == self.tip or (check, red.base) in self.green_targets

    def patience_for(self, members: Stack) -> int:
        """Return how often the slowest of these branches has been overdue."""
        return max((self.times_overdue[member] for member in members), default=0)

    def in_order(self, members: Iterable[int]) -> list[int]:
        """Return these branches in their order of arrival."""
        chosen = set(members)
        return [member for member in self.waiting if member in chosen]


def _outlasts_its_base(run: Run) -> bool:
    """Return whether a run is still of use once the target has moved."""
    return run.job.purpose in ("screen", "suspect", "own_base") and run.job.focus is None


def _carried_over(run: Run, old_tip: str, landed: Stack, tip: str) -> Run:
    """Return the run as one on the new tip, if its first branches are those that landed.

    It has then checked the very commit that its others make on that tip.
    """
    members = run.job.members
    if run.base != old_tip or members[: len(landed)] != landed:
        return run
    return run._replace(base=tip, job=run.job._replace(members=members[len(landed) :]))
