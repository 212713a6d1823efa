"""The merge train's planner, in a made-up world where checks end in any order."""

from collections import Counter
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_queue.core.checks.focus import Focus, Parts
from agent_queue.core.landing import learning, planner
from agent_queue.core.landing.jobs import Branch, Observation, Policy, Publish, Reject, Start
from agent_queue.core.landing.train_state import TrainState
from agent_queue.core.model.check import Check, Step

STEP = Step("tests", "pytest")


def focus_on(*tests):
    return Focus(Check((STEP,)), STEP, tuple(sorted(tests)))


def breaking(*bad):
    """Each of these branches breaks a test of its own."""
    return lambda commit, is_whole: {f"test_{each}" for each in bad if each in commit}


class World:
    """A commit is the tuple of what it holds. `failures` gives its failed tests when a check of it begins."""

    def __init__(
        self, branches, failures, has_names=False, pick=lambda options: options[0], **policy
    ):
        self.coming, self.failures, self.has_names, self.pick = (
            list(branches),
            failures,
            has_names,
            pick,
        )
        self.target, self.refused, self.flaky_branches, self.flaky_tests = (), {}, set(), set()
        self.state = TrainState(str(self.target), Policy(**policy))
        self.commits, self.seen, self.log, self.widest = {}, {}, [], 0
        self.branches, self.conflicts, self.accidents = {}, set(), []
        self.taint = lambda results: results

    def play(self):
        state = self.state
        for _ in range(5000):
            if not (self.coming or state.waiting):
                return self
            action = planner.next_action(state)
            if action is None:
                assert self.coming or state.running, f"it waits for nothing: {state}"
                events = [self.arrive] * bool(self.coming) + [self.end] * bool(state.running)
                self.pick([*events, *self.accidents])()
            else:
                {Start: self.start, Publish: self.publish, Reject: self.reject}[type(action)](
                    action
                )
        raise AssertionError(f"it never ends: {state}")

    @property
    def whole_checks(self):
        return sum(job.focus is None for job in self.log)

    def arrive(self):
        size = self.pick(range(len(self.coming), 0, -1))
        for member in self.coming[:size]:
            self.state.admit(member, self.branches.get(member, Branch()))
        del self.coming[:size]

    def end(self):
        number = self.pick(list(self.state.running))
        learning.finish(self.state, number, self.seen[number])

    def push(self):
        self.accidents.remove(self.push)
        self.target += ("foreign",)
        self.state.move_to(str(self.target))
        learning.read_results(self.state)

    def withdraw(self):
        self.accidents.remove(self.withdraw)
        if self.state.waiting:
            self.leave(self.pick(list(self.state.waiting)), "withdrawn")

    def hang(self):
        self.accidents.remove(self.hang)
        if self.state.running:
            learning.finish(self.state, self.pick(list(self.state.running)), Observation("overdue"))

    def leave(self, member, why):
        self.refused[member] = why
        self.state.drop(member)
        learning.read_results(self.state)

    def stack(self, job):
        members = ()
        for member in job.members:
            if member in self.conflicts and self.conflicts.intersection(self.target):
                self.leave(member, "conflict")
                return None
            if member in self.conflicts and self.conflicts.intersection(members):
                self.state.deferred.add(member)
            else:
                members += (member,)
        return job._replace(members=members)

    def start(self, action):
        jobs = []
        for job in action.jobs:
            jobs.append(self.stack(job))
            if jobs[-1] is None:
                return
        assert self.state.policy.are_independent or not self.state.running
        assert len(jobs) == 1 or not action.is_trusted
        commits = [
            job.members if job.purpose == "own_base" else self.target + job.members for job in jobs
        ]
        results = self.taint(
            [
                self.failures(commit, not job.focus)
                for job, commit in zip(jobs, commits, strict=True)
            ]
        )
        for job, commit, failed in zip(jobs, commits, results, strict=True):
            number = self.state.begin(job, action.is_trusted).number
            self.commits[number], self.seen[number] = commit, self.observe(job, failed)
        self.log += jobs
        self.widest = max(self.widest, len(self.state.running))

    def observe(self, job, failed):
        if job.focus:
            parts = Parts(job.focus.parts & failed, job.focus.parts - failed)
            return Observation("failed" if parts.failing else "passed", parts=parts)
        if not failed:
            return Observation("passed")
        return Observation("failed", focus_on(*failed) if self.has_names else None)

    def publish(self, action):
        run = action.run
        self.target += run.job.members
        assert run.is_trusted and run.job.focus is None
        assert (self.commits[run.number], self.seen[run.number].result) == (self.target, "passed")
        self.state.land(run.job.members, str(self.target))
        learning.read_results(self.state)
        self.flaky_branches |= action.flaky_branches
        self.flaky_tests |= action.flaky_tests

    def reject(self, action):
        self.leave(action.member, action.culprit)


@pytest.mark.parametrize("width", [1, 16])
def test_while_all_is_green_it_is_one_check_a_batch(width):
    world = World(range(40), breaking(), width=width).play()
    assert (world.target, len(world.log)) == (tuple(range(40)), 2)


def test_failed_tests_find_every_bad_branch_between_two_whole_checks():
    world = World(range(30), breaking(3, 17, 18), has_names=True).play()
    assert (world.refused, world.whole_checks) == (dict.fromkeys([3, 17, 18], "branch"), 2)
    assert len(world.log) <= 24


def test_a_branch_that_hides_behind_another_costs_no_whole_check():
    world = World(
        range(30), lambda commit, _: {"test"} if {4, 20} & set(commit) else set(), has_names=True
    ).play()
    assert (set(world.refused), world.whole_checks) == ({4, 20}, 2)


def test_a_branch_that_fails_only_with_a_bad_one_lands():
    def failures(commit, _):
        return {"own"} & {2 in commit and "own"} | {"joint"} & {{2, 6} <= set(commit) and "joint"}

    assert World(range(8), failures, has_names=True).play().refused == {2: "branch"}


def test_a_test_that_fails_only_after_others_is_traced_with_whole_checks():
    world = World(
        range(8), lambda commit, is_whole: {"late"} if is_whole and 5 in commit else set(), True
    ).play()
    assert (world.refused, world.flaky_tests) == ({5: "branch"}, set())


def test_a_test_that_needs_the_others_to_pass_blames_no_good_branch():
    world = World(
        range(8), lambda commit, is_whole: {"needy"} if not is_whole or 5 in commit else set(), True
    ).play()
    assert world.refused == {5: "branch"}


@pytest.mark.parametrize("size", [1, 6])
@pytest.mark.parametrize("failing_runs", [{0}, {0, 2}, {0, 2, 4}])
def test_a_flaky_test_is_named_and_costs_nobody(size, failing_runs):
    runs = count()
    world = World(range(size), lambda *_: {"race"} if next(runs) in failing_runs else set(), True)
    world.state.policy = Policy(known_flaky=frozenset({"race"} if len(failing_runs) > 1 else ()))
    assert (world.play().refused, world.flaky_tests) == ({}, {"race"})


@pytest.mark.parametrize("size", [1, 6])
def test_a_flaky_test_goes_back_to_the_branch_that_brought_it(size):
    runs = count()
    world = World(range(size), lambda *_: set() if next(runs) else {"race"}, has_names=True)
    world.branches[0] = Branch(new_tests=frozenset({"race"}))
    assert world.play().refused == {0: "flaky"} and len(world.target) == size - 1


def test_a_short_outage_blames_no_new_test_and_names_none_as_flaky():
    runs = count()
    world = World(
        range(3), lambda *_: set() if next(runs) else {"a", "b", "c", "new"}, has_names=True
    )
    world.branches[0] = Branch(new_tests=frozenset({"new"}))
    assert (world.play().refused, world.flaky_tests, world.flaky_branches) == ({}, set(), {2})


@pytest.mark.parametrize("size", [1, 8])
def test_a_branch_that_breaks_another_test_in_each_whole_check_is_found(size):
    runs = count()
    world = World(
        range(size),
        lambda commit, is_whole: {str(next(runs))} if is_whole and 0 in commit else set(),
        True,
    )
    assert world.play().refused == {0: "branch"} and world.whole_checks < 16


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("is_slow_alone", [False, True])
def test_a_branch_that_makes_the_check_slow_is_given_longer_and_is_not_flaky(size, is_slow_alone):
    world = World(range(size), breaking())
    world.branches[0] = Branch(new_tests=frozenset({"slow"}))

    def observe(job, _):
        is_slow = 0 in job.members and (job.focus is None or is_slow_alone)
        if is_slow and job.times_overdue < 2:
            return Observation("overdue", focus_on("slow"), Parts(failing=frozenset({"slow"})))
        return Observation("passed", parts=Parts(passing=frozenset({"slow"})), was_slow=is_slow)

    world.observe = observe
    assert (world.play().refused, world.flaky_tests, world.flaky_branches) == ({}, set(), set())


def test_without_names_the_branch_that_passed_the_second_time_is_marked():
    runs = count()
    world = World([1], lambda *_: set() if next(runs) else {"race"}).play()
    assert [job.purpose for job in world.log] == ["candidate", "target", "suspect"]
    assert world.flaky_branches == {1}


@pytest.mark.parametrize(("failed_before", "whole_checks"), [(focus_on("test_0"), 1), (None, 4)])
def test_a_hopeless_branch_is_kept_out_of_a_good_batch(failed_before, whole_checks):
    world = World(range(6), breaking(0), has_names=bool(failed_before))
    world.branches[0] = Branch(is_doubtful=True, failed_before=failed_before)
    assert world.play().refused == {0: "branch"} and world.whole_checks == whole_checks
    assert next(job.members for job in world.log if job.focus is None) == (1, 2, 3, 4, 5)


def test_a_repair_that_passes_its_failed_tests_joins_the_batch():
    world = World(range(6), breaking(), has_names=True)
    world.branches[2] = Branch(is_doubtful=True, failed_before=focus_on("test_2"))
    assert world.play().target == tuple(range(6)) and world.whole_checks == 1


@pytest.mark.parametrize("are_independent", [False, True])
def test_without_names_it_uses_its_width_and_refuses_only_the_bad(are_independent):
    world = World(range(30), breaking(3, 17), width=8, are_independent=are_independent).play()
    assert (world.refused, len(world.target), world.widest) == ({3: "branch", 17: "branch"}, 28, 8)


WAYS = [
    {"width": 1},
    {"width": 2},
    {"width": 8},
    {"width": 8, "are_independent": True},
    {"has_names": True},
]


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_red_target_blames_nobody_and_a_branch_that_mends_it_lands(way):
    world = World(range(5), lambda commit, _: set() if 4 in commit else {"old"}, **way).play()
    assert 4 in world.target and set(world.refused.values()) <= {"target"}
    world = World(
        range(5),
        lambda commit, _: {"old"} - {3 in commit and "old"} | breaking(1)(commit, _),
        **way,
    ).play()
    assert 3 in world.target and 1 not in world.target


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_an_outage_is_seen_at_once(way):
    world = World(range(30), lambda *_: {"database"}, **way).play()
    assert set(world.refused.values()) == {"target"}
    first_target = next(place for place, job in enumerate(world.log) if job.purpose == "target")
    assert first_target <= max(learning.OUTAGE_STREAK, world.widest) + world.widest


@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize("length", range(1, 20))
def test_an_outage_that_ends_is_no_branchs_fault(way, length):
    checks = count()
    world = World(
        range(6), lambda *_: {"database"} if next(checks) < length else set(), **way
    ).play()
    assert set(world.refused.values()) <= {"target"}


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_one_of_two_that_pass_only_apart_is_refused_for_a_clash(way):
    world = World(range(6), lambda commit, _: {"both"} if {1, 4} <= set(commit) else set(), **way)
    world.branches = dict.fromkeys(range(6), Branch(own_base="older", began_on_green=True))
    assert (list(world.play().refused.values()), len(world.target)) == (["clash"], 5)


@pytest.mark.parametrize("result", ["cannot_fail", "useless_check"])
def test_a_check_that_cannot_fail_is_not_run_again(result):
    world = World([1], breaking(1))
    world.observe = lambda *_: Observation(result)
    assert world.play().refused == {1: {"cannot_fail": "branch", "useless_check": "check"}[result]}
    assert len(world.log) == 1


def sharing_a_build(results):
    return [results[-1]] * len(results)


def sharing_a_port(results):
    return [results[0], *[{"port in use"}] * (len(results) - 1)]


@settings(max_examples=10 * settings().max_examples)
@given(st.randoms(use_true_random=True))
def test_in_any_order_only_checked_commits_land_and_only_the_guilty_are_blamed(random):
    branches = range(random.randint(2, 24))
    bad = {each for each in branches if random.random() < 0.15}
    pair = set(random.sample(branches, 2)) if random.random() < 0.4 else {-1}
    flakes, checks = Counter([random.randrange(30)] if pair == {-1} else []), count()
    depends_on_order = random.random() < 0.2

    def failures(commit, is_whole):
        failed = {
            f"test_{each % 3}"
            for each in bad.intersection(commit)
            if is_whole or not depends_on_order
        }
        return (
            failed
            | {"race"} & {flakes[next(checks)] and "race"}
            | {"pair"} & {pair <= set(commit) and "pair"}
        )

    policy = {"width": random.choice([1, 2, 3, 8, 16]), "are_independent": random.random() < 0.4}
    policy["recent_failures"] = (True,) * random.choice([0, 2, 40])
    world = World(branches, failures, random.random() < 0.5, random.choice, **policy)
    if not (policy["are_independent"] or flakes):
        world.taint = random.choice([world.taint, world.taint, sharing_a_build, sharing_a_port])
    for each in branches:
        failed_before = random.choice([None, focus_on("test_1")])
        own_base = random.choice([None, "older"])
        world.branches[each] = Branch(
            random.random() < 0.1, failed_before, own_base, random.random() < 0.8
        )
    world.conflicts = set(random.sample(branches, random.choice([0, 2, min(4, len(branches))])))
    world.accidents = random.sample(
        [world.push, world.push, world.withdraw, *[world.hang] * 2], random.randint(0, 4)
    )
    world.play()
    landed = [each for each in world.target if each != "foreign"]
    assert sorted([*landed, *world.refused]) == list(branches)
    blamed = {each for each, why in world.refused.items() if why in ("branch", "clash")}
    assert blamed <= bad | pair and not bad.intersection(landed) and not pair <= set(landed)
