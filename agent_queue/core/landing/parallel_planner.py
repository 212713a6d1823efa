"""The next step, with several checks side by side. `benchmarks/train_plans.py` plays it against other plans.

While all is green, one check leads each batch to the target. After a failure, new branches are first screened in small
groups, and red groups are split. Meanwhile the cleared ones go on landing, so that a bad branch holds up nobody.
"""

from math import ceil
from typing import Literal, NamedTuple

from agent_queue.core.landing.line import Line, Purpose, Trial

OVERDUE_FACTOR = 4
OVERDUE_SECONDS = 10


class Plan(NamedTuple):
    width: int
    batch: int
    reruns: int
    group: int = 4  # the most branches in one screen
    checks_per_lead: int = 5  # for each so many, one more lead may be stacked on the others
    unjudged: int = 3  # so few go straight into a lead, if there are checks to spare


class Start(NamedTuple):
    purpose: Purpose
    members: tuple[int, ...]
    may_go_elsewhere: bool = False


class Publish(NamedTuple):
    trial: Trial
    flaky: frozenset[int]


class Refuse(NamedTuple):
    member: int
    culprit: Literal["branch", "clash", "target"]
    trial: Trial  # whose log shows it


Step = Start | Publish | Refuse


def next_step(line: Line, plan: Plan) -> Step | None:
    """None means to wait. A running trial that is no longer in the line is moot."""
    known = Knowledge(line, plan)
    verdicts = [known.verdict(group[0]) for group in known.suspects if len(group) == 1]
    if refusal := next((each for each in verdicts if isinstance(each, Refuse)), None):
        return refusal
    if publishing := known.publishing():
        return publishing
    free = plan.width - len(line.running)
    if free <= 0:
        return None
    confirming = next((each for each in verdicts if isinstance(each, Start)), None)
    return known.lead() or confirming or known.split(free) or known.screen(free)


def is_overdue(trial: Trial, seconds: float, longest_pass: float) -> bool:
    """A branch by itself always gets the whole of `check_timeout`."""
    patience = max(OVERDUE_SECONDS, OVERDUE_FACTOR * longest_pass)
    return len(trial.members) > 1 and longest_pass > 0 and seconds > patience


class Knowledge:
    def __init__(self, line: Line, plan: Plan) -> None:
        self.line, self.plan = line, plan
        self.stacks = [trial for trial in line.trials if trial.purpose in ("lead", "screen")]
        self.leads = [trial for trial in line.running if trial.purpose == "lead" and trial.is_current]
        self.busy = {member for trial in self.stacks if trial.result is None for member in trial.members}
        self.cleared = self._cleared()
        self.suspects: list[list[int]] = []  # groups, each with a bad branch in it
        self.clashes: list[list[int]] = []  # cleared ones that are red together
        self._read_failures()

    def _cleared(self) -> set[int]:
        cleared: set[int] = set()
        for trial in sorted(self.stacks, key=lambda trial: trial.is_current):  # those have the last word
            if trial.result == "passed":
                cleared.update(trial.members)
            elif trial.is_red and len(trial.members) == 1:
                cleared.discard(trial.members[0])
        return cleared.intersection(self.line.waiting)

    def _read_failures(self) -> None:
        waiting, suspected = set(self.line.waiting), set[int]()
        red = [trial for trial in self.stacks if trial.is_red]
        for trial in sorted(red, key=lambda trial: (len(trial.members), -trial.number)):
            members = [member for member in trial.members if member in waiting]
            uncleared = [member for member in members if member not in self.cleared]
            if suspected.intersection(members):  # a smaller one explains it
                continue
            if uncleared:
                self.suspects.append(uncleared)
                suspected.update(uncleared)
            elif len(members) > 1:
                self.clashes.append(members)

    def publishing(self) -> Publish | None:
        """Nothing lands that would spoil a running lead."""

        def spoils(trial: Trial) -> bool:
            pairs = (zip(trial.members, lead.members, strict=False) for lead in self.leads)
            return any(one != other for pair in pairs for one, other in pair)

        passed = (trial for trial in self.stacks if trial.result == "passed" and not trial.only_sorts)
        green = [trial for trial in passed if trial.is_current and trial.members]
        best = max((trial for trial in green if not spoils(trial)), key=lambda trial: len(trial.members), default=None)
        if best is None:
            return None
        failed = (trial for trial in self.stacks if trial.is_red and not trial.only_sorts)
        failed_alone = {trial.members[0] for trial in failed if len(trial.members) == 1}
        return Publish(best, frozenset(failed_alone.intersection(best.members)))

    def lead(self) -> Start | None:
        line = self.line
        if len(self.leads) >= (max(1, self.plan.width // self.plan.checks_per_lead) if line.has_failed else 1):
            return None
        below = max((lead.members for lead in self.leads), key=len, default=())
        ready = self.cleared | self._worth_a_risk(below) if line.has_failed else set(line.waiting)
        fresh = [member for member in line.waiting if member in ready and member not in below]
        first = [] if below else fresh[:1]  # it conflicts with nothing there
        fresh = [member for member in fresh if member in first or member not in line.deferred]
        for clash in self.clashes:
            if set(clash) <= {*below, *fresh}:
                fresh = [member for member in fresh if member not in clash[len(clash) // 2 :]]
        members = (*below, *fresh[: self.plan.batch])
        is_red_already = any(trial.is_red and trial.is_current and trial.members == members for trial in self.stacks)
        return Start("lead", members) if fresh and not is_red_already else None

    def _worth_a_risk(self, below: tuple[int, ...]) -> set[int]:
        """On a quiet line, a screen and then a lead would make each branch wait for two checks."""
        unjudged = set(self.line.waiting).difference(self.cleared, below, self.line.in_doubt)
        is_quiet = len(unjudged) <= self.plan.unjudged and len(self.line.running) <= self.plan.width // 2
        return unjudged if is_quiet else set()

    def split(self, free: int) -> Start | None:
        for group in self.suspects:
            idle = [member for member in group if member not in self.busy]
            if len(group) > 1 and idle:
                size = min(ceil(len(idle) / free), ceil(len(group) / 2), self.plan.group)
                return self._screening(idle[:size])
        return None

    def screen(self, free: int) -> Start | None:
        judged = {*self.cleared, *self.busy, *(member for group in self.suspects for member in group)}
        fresh = [member for member in self.line.waiting if member not in judged]
        if not fresh or not self.line.has_failed:
            return None
        size = min(ceil(len(fresh) / free), self.plan.group, self.plan.batch)
        return self._screening(fresh[:size])

    def _screening(self, members: list[int]) -> Start:
        """One that conflicts with another is judged by itself."""
        others = (member for member in members[1:] if member not in self.line.deferred)
        return Start("screen", (members[0], *others), may_go_elsewhere=True)

    def verdict(self, member: int) -> Start | Refuse | None:
        """It is blamed once it has failed often enough, with a pass of something else in between."""
        if member in self.busy:
            return self._check_alone(member)
        failures = [trial for trial in self.stacks if trial.is_red and self._indicts(trial, member)]
        own = [trial for trial in failures if trial.members == (member,)]
        if not own:
            return Start("screen", (member,))
        if any(trial.result == "passed" and member in trial.members for trial in self.stacks):
            failures = own  # any of a group may be the one that clashes
        first, last = failures[0], own[-1]
        later = [trial for trial in self.line.trials if trial.wave > first.wave and not trial.only_sorts]
        targets = [trial for trial in later if trial.purpose == "target" and trial.is_current]
        if targets and targets[-1].is_red:
            return Refuse(member, "target", last)
        witnesses = [trial for trial in later if member not in trial.members and not trial.is_red]
        if not last.on_green:
            witnesses = targets
        between = [trial for trial in witnesses if trial.wave <= last.wave or not self.plan.reruns]
        if len(failures) > self.plan.reruns and between:
            return self._blame(member, last) if any(trial.result for trial in between) else None
        if not any(trial.result or trial.purpose != "screen" for trial in witnesses):
            is_running = any(trial.purpose == "target" for trial in self.line.running)
            return None if is_running else Start("target", ())
        return Start("screen", (member,))

    def _indicts(self, trial: Trial, member: int) -> bool:
        others = (each for each in trial.members if each != member and each in self.line.waiting)
        return member in trial.members and not trial.only_sorts and self.cleared.issuperset(others)

    def _check_alone(self, member: int) -> Start | None:
        """Whether it is sound on the base that it was written for. That is asked beside its other checks."""
        own = (trial for trial in self.line.trials if member in trial.members)
        is_known = any(trial.purpose == "alone" or trial.result == "passed" for trial in own)
        return Start("alone", (member,)) if member in self.line.may_clash and not is_known else None

    def _blame(self, member: int, last: Trial) -> Start | Refuse | None:
        results = [trial.result for trial in self.line.trials if member in trial.members]
        if "passed" in results:
            return Refuse(member, "clash", last)
        if None in results:
            return None
        return self._check_alone(member) or Refuse(member, "branch", last)
