"""The planner of checks side by side, in a made-up world where checks end in any order."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_queue.core.landing import line as lines
from agent_queue.core.landing import width
from agent_queue.core.landing.parallel_planner import Plan, Publish, Refuse, Start, is_overdue, next_step
from agent_queue.core.landing.width import Room, Use


class World:
    """A commit is the tuple of what it holds. `is_red` is asked when a check of it begins."""

    def __init__(self, branches, is_red, size=4, reruns=1, has_failed=False, pick=lambda options: options[0]):
        self.coming, self.is_red, self.pick = list(branches), is_red, pick
        self.plan, self.line = Plan(size, 32, reruns), lines.Line(was_troubled=has_failed)
        self.target, self.refused, self.flaky = (), {}, set()
        self.commits, self.results, self.widest = {}, {}, 0
        self.conflicts, self.accidents = set(), []
        self.has_volunteers = False

    def play(self):
        for _ in range(5000):
            if not (self.coming or self.line.waiting):
                return self
            self.widest = max(self.widest, len(self.line.running))
            step = next_step(self.line, self.plan)
            if step is None:
                assert self.coming or self.line.running, f"it waits for nothing: {self.line}"
                self.pick(
                    [*[self.arrive] * bool(self.coming), *[self.end] * bool(self.line.running), *self.accidents]
                )()
            else:
                {Start: self.start, Publish: self.publish, Refuse: self.refuse}[type(step)](step)
        raise AssertionError(f"it never ends: {self.line}")

    def arrive(self):
        count = self.pick(range(len(self.coming), 0, -1))
        fresh, self.coming = self.coming[:count], self.coming[count:]
        self.line = lines.admit(self.line, fresh, may_clash=[each for each in fresh if each % 2])

    def end(self):
        number = self.pick(self.line.running).number
        self.line = lines.finish(self.line, number, self.results[number])

    def push(self):
        self.accidents.remove(self.push)
        self.target, self.line = (*self.target, "foreign"), lines.lose_target(self.line)

    def withdraw(self):
        self.accidents.remove(self.withdraw)
        if self.line.waiting:
            self.leave(self.pick(self.line.waiting), "withdrawn")

    def cut_short(self):
        self.accidents.remove(self.cut_short)
        if crowded := [trial for trial in self.line.running if is_overdue(trial, 60, 1)]:
            self.line = lines.cut_short(self.line, self.pick(crowded).number)

    def leave(self, member, why):
        self.refused[member], self.line = why, lines.drop(self.line, member)

    def start(self, step):
        commit = () if step.purpose == "alone" else self.target
        for member in step.members:
            if member in self.conflicts and self.conflicts.intersection(self.target):
                self.leave(member, "conflict")
                return
            if member in self.conflicts and self.conflicts.intersection(commit):
                self.line = self.line._replace(deferred=self.line.deferred | {member})
                return
            commit = (*commit, member)
        is_elsewhere = self.has_volunteers and step.may_go_elsewhere and self.pick([True, False])
        self.line = lines.begin(self.line, step.purpose, step.members, is_elsewhere)
        self.commits[self.line.last_number] = commit
        self.results[self.line.last_number] = "failed" if self.is_red(commit) else "passed"

    def publish(self, step):
        self.target += step.trial.members
        assert not step.trial.only_sorts
        assert (self.commits[step.trial.number], self.results[step.trial.number]) == (self.target, "passed")
        self.line = lines.land(self.line, step.trial.members)
        self.flaky |= step.flaky

    def refuse(self, step):
        self.leave(step.member, step.culprit)


def test_while_all_is_green_it_is_one_check_a_batch():
    world = World(range(40), lambda commit: False, size=16).play()
    assert (world.target, len(world.commits), world.widest) == (tuple(range(40)), 2, 1)


def test_after_a_failure_it_uses_its_width_and_refuses_only_the_bad():
    world = World(range(30), lambda commit: bool({3, 17} & set(commit)), size=8).play()
    assert (world.refused, len(world.target), world.widest) == ({3: "branch", 17: "branch"}, 28, 8)


def test_a_red_target_blames_nobody_and_a_branch_that_mends_it_lands():
    assert set(World(range(5), lambda commit: True).play().refused.values()) == {"target"}
    world = World(range(5), lambda commit: 4 not in commit).play()
    assert 4 in world.target and set(world.refused.values()) <= {"target"}


def test_one_of_two_that_pass_only_apart_is_refused_for_a_clash():
    world = World(range(6), lambda commit: {1, 4} <= set(commit), has_failed=True, size=8).play()
    assert (list(world.refused.values()), len(world.target)) == (["clash"], 5)


def test_one_that_passes_on_its_own_base_has_only_clashed():
    world = World([1, 2], lambda commit: "newer" in commit and len(commit) > 1)
    world.target = ("newer",)
    assert world.play().refused == {1: "clash", 2: "branch"}  # the second is no task


@pytest.mark.parametrize("length", range(1, 14))
def test_an_outage_is_no_branchs_fault(length):
    checks = iter(range(1000))
    world = World(range(6), lambda commit: next(checks) < length).play()
    assert set(world.refused.values()) <= {"target"}


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_in_any_order_only_checked_commits_land_and_only_the_guilty_are_blamed(random):
    branches = range(random.randint(2, 24))
    bad = {each for each in branches if random.random() < 0.15}
    pair = set(random.sample(branches, 2)) if random.random() < 0.4 else {-1}
    flakes = Counter(random.choice([[], [random.randrange(30)]]))
    checks = iter(range(10_000))

    def is_red(commit):
        return bool(flakes[next(checks)] or bad.intersection(commit) or pair <= set(commit))

    world = World(branches, is_red, random.choice([1, 2, 3, 8, 16]), 1, random.random() < 0.5, random.choice)
    world.conflicts = set(random.sample(branches, random.choice([0, 2, min(4, len(branches))])))
    world.accidents = random.sample(
        [world.push, world.push, world.withdraw, *[world.cut_short] * 3], random.randint(0, 5)
    )
    world.has_volunteers = random.random() < 0.3
    world.play()
    landed = [each for each in world.target if each != "foreign"]
    assert sorted([*landed, *world.refused]) == list(branches)
    blamed = {each for each, why in world.refused.items() if why in ("branch", "clash")}
    assert blamed <= bad | pair and not bad.intersection(landed)


@pytest.mark.parametrize(
    ("use", "room", "checks"),
    [
        (Use(cores=1), Room(7.8, 1e12), 8),
        (Use(cores=4), Room(7.8, 1e12), 2),
        (Use(cores=1), Room(0.2, 1e12), 1),
        (Use(cores=0.01), Room(2, 1e12), 8),
        (Use(cores=0.01), Room(64, 1e12), 16),
        (Use(cores=1, memory=2e9), Room(32, 9e9), 2),
    ],
)
def test_auto_goes_by_idle_cores_and_memory(use, room, checks):
    assert width.fitting(use, room) == checks


def test_one_bad_branch_is_no_reason_to_try_out_a_wider_train():
    untried, tried = Use(seconds=10), Use(seconds=10, together=4)
    assert [width.is_worth_it(untried, 8, failures) for failures in range(3)] == [False, False, True]
    assert [width.is_worth_it(tried, 8, failures) for failures in range(3)] == [False, True, True]
