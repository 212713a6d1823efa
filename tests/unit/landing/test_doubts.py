"""What the train knows of a branch before it has checked it."""

import pytest
from support.queues import landing_request, put_landing, queue_of

from agent_queue.core.checks.focus import Focus
from agent_queue.core.landing import doubts, verdicts
from agent_queue.core.landing.jobs import Branch
from agent_queue.core.model.check import Check, Step
from agent_queue.core.model.landing import (
    CheckFailed,
    CheckLog,
    Conflicted,
    Merged,
    Route,
    TargetRed,
)

LINT = Step("lint", "ruff check .", "lint")
TESTS = Step("tests", "pytest")
CHECK = Check((LINT, TESTS))
MERGED = Merged("commit")
CONFLICT = Conflicted("base", ("a.py",))
TARGET_RED = TargetRed("base", CheckLog("log", "", step="tests"), "fix main")


def failed(step, *tests):
    named = tuple((test, "message") for test in tests)
    return CheckFailed("base", CheckLog("log", "", step=step, failed_tests=named))


def doubtful(step, *tests):
    return Branch(is_doubtful=True, failed_before=Focus(CHECK, step, tests))


def known_of(queue, task=1, **fields):
    request = landing_request(task, route=Route("main", check=CHECK), **fields)
    return doubts.of(queue, put_landing(queue, request))


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([], Branch()),
        ([CONFLICT], Branch()),
        ([TARGET_RED], Branch()),
        ([failed("tests", "f::a")], doubtful(TESTS, "f::a")),
        ([failed("lint")], doubtful(LINT)),
        ([failed("tests")], Branch(is_doubtful=True)),
        ([failed("a step that is gone", "f::a")], Branch(is_doubtful=True)),
        ([failed("lint"), failed("tests", "f::a")], doubtful(TESTS, "f::a")),
        ([failed("lint"), CONFLICT], doubtful(LINT)),
        ([failed("lint"), MERGED], Branch()),
    ],
)
def test_a_branch_first_runs_what_it_last_failed(history, expected):
    queue = queue_of()
    for result in history:
        put_landing(queue, landing_request(1), result)
    assert known_of(queue) == expected


@pytest.mark.parametrize(
    ("earlier", "now", "is_same"),
    [
        ({"task": 1, "branch": "a"}, {"task": 1, "branch": "b"}, True),
        ({"task": 1, "branch": "a"}, {"task": 2, "branch": "a"}, False),
        ({"task": None, "branch": "a"}, {"task": None, "branch": "a"}, True),
        ({"task": None, "branch": "a"}, {"task": None, "branch": "b"}, False),
        ({"task": None, "branch": "a", "clone": "ant"}, {"task": None, "branch": "a"}, False),
    ],
)
def test_only_a_failure_of_the_same_work_counts(earlier, now, is_same):
    queue = queue_of()
    put_landing(queue, landing_request(**earlier), failed("lint"))
    assert known_of(queue, **now).is_doubtful == is_same


def test_what_failed_at_the_gate_is_newer_than_any_earlier_failure():
    queue = queue_of()
    put_landing(queue, landing_request(1), failed("lint"))
    assert known_of(queue, failing_tests=("f::b",)) == doubtful(TESTS, "f::b")


def test_new_tests_are_known_but_raise_no_doubt():
    assert known_of(queue_of(), new_tests=("f::b",)) == Branch(new_tests=frozenset({"f::b"}))


@pytest.mark.parametrize(
    ("commit", "command", "passed", "is_green"),
    [
        ("base", CHECK.command, True, True),
        ("base", CHECK.command, False, False),
        ("base", "another check", True, False),
        ("another commit", CHECK.command, True, False),
    ],
)
def test_a_task_began_on_green_only_if_this_check_passed_on_its_base(
    commit, command, passed, is_green
):
    queue = queue_of()
    verdicts.remember(queue, commit, command, "", passed)
    assert known_of(queue, since="base") == Branch(own_base="base", began_on_green=is_green)


def test_a_branch_that_is_no_tasks_is_not_tried_on_its_own_base():
    assert known_of(queue_of(), task=None, since="base").own_base is None
