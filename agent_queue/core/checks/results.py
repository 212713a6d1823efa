"""Describes what came of running a check, and what is known of the check itself."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from agent_queue.core.model.check import Result, Step
from agent_queue.core.model.report import TestId, TestResults
from agent_queue.core.toolchains.empty_runs import ran_no_test

CanFail = Literal["yes", "no", "no_source"]
CANNOT_FAIL = "check_cannot_fail"
_MOST_FAILED_TESTS = 50
_MOST_MESSAGES = 5

_IN_WORDS: dict[Result, str] = {
    "passed": "passes",
    "failed": "fails",
    "setup_failed": "cannot be set up",
    "no_tests": "runs no test",
    "cannot_fail": "passes even with the project's source mutated",
}


class StepResult(NamedTuple):
    """What came of running one step."""

    step: Step
    # A step cannot run if its program or its install is missing.
    status: Literal["passed", "failed", "cannot_run"]
    seconds: float = 0
    output: str = ""
    tests: TestResults | None = None  # None if no runner reported any
    timed_out: bool = False

    @property
    def failed_tests(self) -> list[tuple[TestId, str]]:
        """Return each test that failed, with its message."""
        tests = self.tests or {}
        return [(test, each.message) for test, each in tests.items() if each.has_failed]

    @property
    def has_run_tests(self) -> bool:
        return any(each.status != "skipped" for each in (self.tests or {}).values())


class CheckResult(NamedTuple):
    """What came of running a whole check."""

    result: Result
    steps: Sequence[StepResult] = ()  # those that ran, less those that were left out for failing
    lost: Sequence[TestId] = ()  # if any, the steps have passed without these tests

    @property
    def tests(self) -> TestResults | None:
        """Return the test results of all the steps, or None if no step reported any.

        A test that passed in any step counts as passed.
        """
        known = [each.tests for each in self.steps if each.tests is not None]
        if not known:
            return None
        results = [item for each in known for item in each.items()]
        return dict(sorted(results, key=lambda item: item[1].status == "passed"))

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.steps)

    @property
    def failed(self) -> StepResult | None:
        """Return the first step that did not pass, if any."""
        return next((each for each in self.steps if each.status != "passed"), None)


def of_steps(steps: Sequence[StepResult]) -> CheckResult:
    """Return the result of the check that these steps make up.

    A step's exit code decides, so that no report can turn it red or green.
    """
    if any(each.status != "passed" for each in steps):
        return CheckResult("failed", steps)
    tests = [each for each in steps if each.step.kind == "tests"]
    if any(each.has_run_tests for each in tests):
        return CheckResult("passed", steps)
    is_all_reported = all(each.tests is not None for each in tests)
    if is_all_reported or ran_no_test("\n".join(each.output for each in tests)):
        return CheckResult("no_tests", steps)
    return CheckResult("passed", steps)


def shown_failures(result: StepResult) -> tuple[tuple[TestId, str], ...]:
    """Return the failed tests that are worth storing, with the messages of the first few."""
    failed = result.failed_tests[:_MOST_FAILED_TESTS]
    return tuple(
        (test, message if place < _MOST_MESSAGES else "")
        for place, (test, message) in enumerate(failed)
    )


class Proof(Struct, omit_defaults=True):
    """What is known about one check, for as long as it and its files stay the same."""

    check: str
    commit: str | None = None  # of the target, when it was last checked bare
    result: Result | None = None
    step: str | None = None  # that failed, if the check has several
    cause: str = ""
    has_passed_before: bool = False  # on that very commit
    lacking: list[str] = []  # what the checkout has and the worktree did not
    is_red_only_confined: bool = False
    to_allow: list[str] = []  # what the sandbox refused it, with what the settings allow already
    can_fail: CanFail | None = None
    tests: str = ""  # which tests there were when it could not fail: other ones may be able to
    without_tests: str | None = None  # which tests there were when the target ran none


def in_words(result: Result) -> str:
    """Return the result as the end of a sentence that starts with "The check"."""
    return _IN_WORDS[result]


def known_can_fail(proof: Proof, tests: str) -> CanFail | None:
    """Return whether the check is known to be able to fail, given the digest of today's tests.

    A "no" is forgotten once the tests have changed, since other tests may be able to fail.
    """
    if proof.can_fail == "no" and proof.tests != tests:
        return None
    return proof.can_fail
