"""Running only the part of a check that failed, and reading how that part did."""

import pytest

from agent_queue.core.checks import focus
from agent_queue.core.checks.focus import Focus, Parts
from agent_queue.core.checks.results import CheckResult, StepResult
from agent_queue.core.model import report
from agent_queue.core.model.check import Check, Step

LINT = Step("lint", "ruff check .", "lint")
BUILD = Step("build", "make", "build")
UNIT = Step("unit", "pytest unit")
E2E = Step("e2e", "pytest e2e")
STAND_IN = Step("guessed", "pytest", stands_in=True)
CHECK = Check((LINT, BUILD, UNIT, E2E, STAND_IN))
STATUSES = {"+": "passed", "-": "failed", "~": "skipped", "!": "not_loaded"}


def ran(step, status, tests=None):
    """Each word of `tests` is the sign of a status, and then a test's id."""
    results = None
    if tests is not None:
        results = {word[1:]: report.TestResult(STATUSES[word[0]]) for word in tests.split()}
    return CheckResult(status, [StepResult(step, status, tests=results)])


@pytest.mark.parametrize(
    ("step", "failed", "expected"),
    [
        (LINT, [], Focus(CHECK, LINT)),
        (UNIT, [], Focus(CHECK, UNIT)),
        (E2E, [], None),
        (E2E, ["f::a"], Focus(CHECK, E2E, ("f::a",))),
    ],
)
def test_there_is_a_focus_only_where_it_saves_time(step, failed, expected):
    assert focus.on_step(CHECK, step, failed) == expected


def test_a_failed_check_gives_its_failed_tests_and_a_green_one_nothing():
    red = ran(UNIT, "failed", "+f::a -f::b ~f::c !g")
    assert focus.on_failure(CHECK, red) == Focus(CHECK, UNIT, ("f::b", "g"))
    assert focus.on_failure(CHECK, ran(UNIT, "passed", "+f::a")) is None


def test_a_sample_of_many_failures_has_every_file_and_every_table():
    failed = [*(f"f::table[{row}]" for row in range(500)), "f::other", "g::last"]
    tests = focus.on_step(CHECK, UNIT, failed).tests
    assert len(set(tests)) == focus.MOST_TESTS
    assert {"f::table[0]", "f::other", "g::last"} <= set(tests)


@pytest.mark.parametrize(
    ("chosen", "with_builds", "steps"),
    [
        (Focus(CHECK, UNIT), False, (UNIT,)),
        (Focus(CHECK, UNIT), True, (BUILD, UNIT)),
        (Focus(CHECK, UNIT, in_context=True), False, (BUILD, UNIT)),
        (Focus(CHECK, E2E), True, (BUILD, UNIT, E2E)),
        (Focus(CHECK, LINT), True, (LINT,)),
    ],
)
def test_only_earlier_steps_that_may_build_something_run_with_it(chosen, with_builds, steps):
    assert focus.steps_to_run(chosen, with_builds).steps == steps


@pytest.mark.parametrize(
    ("tests", "in_context", "selected"),
    [
        pytest.param(("f::b",), False, {"f::b"}, id="a test"),
        pytest.param(("f::b", "g::c"), True, {"f", "g"}, id="whole files"),
        pytest.param(("f",), False, {"f::a"}, id="one test shows that a file loads"),
        pytest.param(("new",), False, {"new"}, id="a file with no known test"),
    ],
)
def test_which_tests_are_selected(tests, in_context, selected):
    selection = focus.selection(Focus(CHECK, UNIT, tests, in_context), ["f::a", "f::b", "g::c"])
    assert set(selection.tests) == selected


def test_a_whole_step_selects_no_tests():
    assert focus.selection(Focus(CHECK, UNIT), ["f::a"]) is None


@pytest.mark.parametrize(
    ("wanted", "status", "tests", "failing", "passing"),
    [
        pytest.param("f::a f::b", "failed", "-f::a +f::b", "f::a", "f::b", id="one of each"),
        pytest.param("f::a", "passed", "", "", "", id="a filter that matched nothing"),
        pytest.param("f::a", "passed", None, "", "", id="green with no report"),
        pytest.param("f::a", "passed", "~f::a", "", "", id="skipped"),
        pytest.param("f::a", "passed", "-f::a", "", "", id="the exit code decides"),
        pytest.param("f::a", "failed", "+f::a -f::b", "", "f::a", id="another test failed"),
        pytest.param("f::a", "failed", "!f", "f::a", "", id="its file does not load"),
        pytest.param("f", "failed", "!f", "f", "", id="a file still does not load"),
        pytest.param("f", "failed", "-f::a", "", "f", id="a file loads again"),
    ],
)
def test_a_test_passes_or_fails_only_if_the_report_says_so(wanted, status, tests, failing, passing):
    parts = focus.read(Focus(CHECK, UNIT, tuple(wanted.split())), ran(UNIT, status, tests))
    assert parts == Parts(frozenset(failing.split()), frozenset(passing.split()))


@pytest.mark.parametrize(
    "result", [ran(BUILD, "failed"), ran(UNIT, "failed"), ran(UNIT, "failed", "")]
)
def test_a_run_that_broke_before_any_test_says_nothing_of_them(result):
    assert focus.read(Focus(CHECK, UNIT, ("f::a",)), result) == Parts(is_reported=False)


def test_a_whole_step_goes_by_its_exit_code():
    lint = Focus(CHECK, LINT)
    assert focus.read(lint, ran(LINT, "passed")) == Parts(passing=lint.parts)
    assert focus.read(lint, ran(LINT, "failed")) == Parts(failing=lint.parts)
