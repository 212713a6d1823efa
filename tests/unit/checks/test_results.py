"""What the results of steps come to. A step's exit code decides."""

import pytest

from agent_queue.core.checks import results
from agent_queue.core.checks.results import CheckResult, StepResult
from agent_queue.core.model import report
from agent_queue.core.model.check import Step

LINT = Step("lint", "ruff check .", "lint")
TESTS = Step("tests", "pytest")


def ran(status, test=None, output=""):
    tests = {"f::a": report.TestResult(test)} if test else None
    return StepResult(TESTS, status, output=output, tests=tests)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([StepResult(LINT, "passed"), ran("passed", "passed")], "passed"),
        ([StepResult(LINT, "failed")], "failed"),
        ([ran("cannot_run")], "failed"),
        ([ran("failed", "passed")], "failed"),
        ([ran("passed", "failed")], "passed"),
        ([ran("passed", "skipped")], "no_tests"),
        ([ran("passed", "skipped"), ran("passed", "passed")], "passed"),
        ([ran("passed", output="Ran 0 tests in 0.000s\n\nOK")], "no_tests"),
        ([ran("passed", output="All good")], "passed"),
    ],
)
def test_what_steps_come_to(steps, expected):
    assert results.of_steps(steps).result == expected


@pytest.mark.parametrize("statuses", [("passed", "skipped"), ("skipped", "passed")])
def test_a_test_that_passed_in_any_step_has_passed(statuses):
    result = CheckResult("passed", [ran("passed", status) for status in statuses])
    assert result.tests == {"f::a": report.TestResult("passed")}


def test_without_a_report_the_tests_are_unknown_and_not_empty():
    assert CheckResult("passed", [ran("passed")]).tests is None
