"""Which steps run, and when one of CI's is left out. See "What is left out" in docs/checks.md."""

import pytest

from agent_queue.core.checks import steps
from agent_queue.core.checks.results import StepResult
from agent_queue.core.checks.steps import Standing
from agent_queue.core.errors import QueueError
from agent_queue.core.model import report
from agent_queue.core.model.check import GUESSED, Check, Step
from agent_queue.core.model.record import replace

CI = ".github/workflows/ci.yml"
LINT = Step("lint", "ruff check .", "lint", source=CI)
TYPES = Step("types", "mypy", "types", source=CI)
TESTS = Step("tests", "tox", source=CI)
STAND_IN = Step("guessed", "pytest", source=GUESSED, stands_in=True)
GUESSED_TESTS = replace(STAND_IN, stands_in=False)
OWN_LINT = Step("lint", "make lint", "lint")
CHECK = Check((LINT, TYPES, TESTS, STAND_IN), ci_files="one")
PASSING = {"f::a": report.TestResult("passed")}
FAILING = {"f::a": report.TestResult("failed")}
LOW_COVERAGE = "Coverage failure: total of 71 is less than fail-under=90"


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"name": "renamed"}, True),
        ({"source": ".github/workflows/other.yml"}, True),
        ({"command": "ruff check src"}, False),
        ({"folder": "api"}, False),
        ({"env": (("STRICT", "1"),)}, False),
        ({"installs": ("pip install ruff",)}, False),
    ],
)
def test_a_step_is_known_by_what_it_runs(change, is_same):
    assert (steps.id_of(replace(LINT, **change)) == steps.id_of(LINT)) == is_same


@pytest.mark.parametrize(
    ("step", "left_out", "runs"),
    [
        (LINT, [], True),
        (LINT, [LINT], False),
        (LINT, [TYPES], True),
        (OWN_LINT, [OWN_LINT], True),
        (STAND_IN, [], False),
        (STAND_IN, [LINT], False),
        (STAND_IN, [TESTS], True),
        (replace(STAND_IN, folder="web"), [TESTS], False),
    ],
)
def test_which_steps_run(step, left_out, runs):
    assert steps.is_due(step, CHECK, {steps.id_of(each) for each in left_out}) == runs


@pytest.mark.parametrize(
    ("code", "output", "is_missing"),
    [
        (127, "", True),
        (126, "", True),
        (2, "make: *** [Makefile:2: lint] Error 127\n", True),
        (1, "sh: 1: eslint: not found\n", True),
        (1, "bash: line 1: eslint: command not found\n", True),
        (101, "error: no such command: `clippy`\n", True),
        (2, "make: *** [Makefile:2: lint] Error 1\n", False),
        (1, "AssertionError: user not found\n", False),
        (1, "sh: 1: optional: not found\n" + "later output\n" * 200, False),
    ],
)
def test_a_missing_program_is_told_from_a_failure(code, output, is_missing):
    assert steps.could_not_start(code, output) == is_missing


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        pytest.param(StepResult(LINT, "failed"), True, id="CI's linter is red"),
        pytest.param(StepResult(OWN_LINT, "cannot_run"), False, id="the user's own step"),
        pytest.param(StepResult(TESTS, "cannot_run"), True, id="CI's tests cannot run"),
        pytest.param(StepResult(TESTS, "failed"), False, id="CI's tests are red"),
        pytest.param(StepResult(TESTS, "failed", 1, LOW_COVERAGE, PASSING), True, id="coverage"),
        pytest.param(StepResult(TESTS, "failed", 1, LOW_COVERAGE, FAILING), False, id="and a test"),
        pytest.param(StepResult(TESTS, "failed", 1, LOW_COVERAGE), False, id="and no test ran"),
    ],
)
def test_what_may_be_left_out_until_it_has_once_been_green(result, expected):
    assert steps.may_be_left_out(result, CHECK, Standing()) == expected
    assert not steps.may_be_left_out(result, CHECK, Standing(has_passed=True))


def test_tests_are_never_left_out_unless_others_take_their_place():
    result = StepResult(TESTS, "cannot_run")
    assert not steps.may_be_left_out(result, Check((LINT, TESTS)), Standing())


@pytest.mark.parametrize(
    ("status", "output", "why"),
    [
        ("cannot_run", "ruff: not found\n", "it cannot run here: ruff: not found"),
        ("failed", "Found 2 errors.\n", "it is red on main itself: Found 2 errors."),
        ("failed", "", "it is red on main itself"),
    ],
)
def test_a_step_that_is_left_out_has_its_reason(status, output, why):
    assert steps.left_out(StepResult(LINT, status, 1, output), "main", 0).why_left_out == why


@pytest.mark.parametrize(
    ("step", "seconds", "now", "is_retried"),
    [(LINT, 1, 1, False), (LINT, 1, 600, True), (LINT, 300, 600, False), (TESTS, 1, 600, False)],
)
def test_a_slower_step_is_tried_again_more_rarely(step, seconds, now, is_retried):
    standing = steps.left_out(StepResult(step, "failed", seconds), "main", 0)
    assert steps.is_worth_a_retry(step, standing, now) == is_retried


def test_a_step_is_judged_after_those_before_it_and_tests_with_their_stand_ins():
    assert steps.up_to(CHECK, TYPES).steps == (LINT, TYPES)
    assert steps.up_to(CHECK, TESTS) == CHECK


def test_only_tests_can_show_that_a_check_fails_on_broken_source():
    assert steps.only_tests(CHECK).steps == (TESTS, STAND_IN)


@pytest.mark.parametrize(
    ("old", "new", "ci_files", "expected"),
    [
        pytest.param([LINT, TESTS], [LINT, TESTS], "one", [LINT, TESTS], id="no change"),
        pytest.param([TESTS], [TESTS, LINT], "two", [TESTS, LINT], id="CI gains a step"),
        pytest.param([LINT, TESTS], [TESTS], "two", [TESTS], id="CI drops a step"),
        pytest.param([LINT, TESTS], [TESTS], "one", [LINT, TESTS], id="dropped without CI's files"),
        pytest.param([GUESSED_TESTS], [], "two", [GUESSED_TESTS], id="a guess is never dropped"),
        pytest.param([], [GUESSED_TESTS], "one", [GUESSED_TESTS], id="the first tests"),
        pytest.param([TESTS, STAND_IN], [], "two", [GUESSED_TESTS], id="CI drops its tests"),
    ],
)
def test_what_a_commit_that_changes_the_check_must_pass(old, new, ci_files, expected):
    (check,) = steps.followed(
        Check(tuple(old), ci_files="one"), Check(tuple(new), ci_files=ci_files)
    )
    assert list(check.steps) == expected


def test_a_commit_that_adds_a_project_must_pass_both_checks():
    old = Check((GUESSED_TESTS,))
    new = Check((Step("web", "npm test", folder="web", source=GUESSED),), folder="web")
    assert steps.followed(old, new) == [old, new]


def test_the_commands_of_a_step_include_its_installs_and_its_fix():
    step = Step("lint", "npm run lint", folder="web", installs=("npm ci",), fix="npm run fix")
    assert list(steps.commands_of(Check((step, TESTS)))) == [
        "cd web && npm ci",
        "cd web && npm run lint",
        "cd web && npm run fix",
        "tox",
    ]


def test_a_step_is_found_by_name_and_a_wrong_name_lists_the_right_ones():
    assert steps.named([LINT, TYPES], None) == [LINT, TYPES]
    assert steps.named([LINT, TYPES], "types") == [TYPES]
    with pytest.raises(QueueError, match=r"lint.*types") as refusal:
        steps.named([LINT, TYPES], "typse")
    assert refusal.value.code == "usage"
