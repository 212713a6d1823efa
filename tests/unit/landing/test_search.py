"""Searching a red stack with only the tests that failed. See "The train" in docs/merging.md."""

import pytest

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing.jobs import Job, Run
from agent_queue.core.landing.search import Search
from agent_queue.core.model.check import Check, Step

STEP = Step("tests", "pytest")
STACK = tuple(range(101, 133))
TARGET, NOBODY = "the bare target", "nobody"


def searched(broken_by, stack=STACK):
    """Search a stack in which each test fails from the given branch on. Return the prefixes that ran too."""
    focus = Focus(Check((STEP,)), STEP, tuple(broken_by))
    search = Search(Run(1, Job("candidate", stack), "base", 0, True), focus)
    prefixes = []
    while job := search.next_job():
        assert len(job.members) not in prefixes
        prefixes.append(len(job.members))
        present = (TARGET, *job.members)
        search.record(job, [test for test in job.focus.tests if broken_by[test] in present])
    return {branch: set(each.tests) for branch, each in search.culprits().items()}, prefixes


@pytest.mark.parametrize("bad", [101, 102, 116, 117, 131, 132])
def test_one_bad_branch_of_32_is_found_in_five_runs_after_the_two_ends(bad):
    culprits, prefixes = searched({"f::a": bad})
    assert culprits == {bad: {"f::a"}}
    assert prefixes[:2] == [32, 0] and len(prefixes) == 7


@pytest.mark.parametrize(
    ("broken_by", "expected"),
    [
        ({"f::a": 101, "f::b": 132}, {101: {"f::a"}, 132: {"f::b"}}),
        ({"f::a": 111, "f::b": 110}, {111: {"f::a"}, 110: {"f::b"}}),
        ({"f::a": 120, "f::b": 120, "f::c": 105}, {120: {"f::a", "f::b"}, 105: {"f::c"}}),
        ({"f::a": TARGET, "f::b": 120}, {120: {"f::b"}}),
        ({"f::a": NOBODY, "f::b": 120}, {120: {"f::b"}}),
    ],
)
def test_each_branch_is_named_with_only_what_it_broke(broken_by, expected):
    assert searched(broken_by)[0] == expected


def test_tests_with_one_cause_cost_no_more_runs_than_one_test():
    many = {f"f::{number}": 120 for number in range(40)}
    assert searched(many)[1] == searched({"f::a": 120})[1]


@pytest.mark.parametrize(("cause", "prefixes"), [(NOBODY, [32]), (TARGET, [32, 0])])
def test_a_flaky_test_or_a_red_target_ends_the_search_at_once(cause, prefixes):
    assert searched({"f::a": cause}) == ({}, prefixes)


def test_a_lone_branch_is_still_compared_with_the_target():
    assert searched({"f::a": 7}, stack=(7,)) == ({7: {"f::a"}}, [1, 0])
