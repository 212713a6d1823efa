"""What came of running a check, and what is known of the check itself."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from agent_queue.core.model.check import Result, Step
from agent_queue.core.model.report import TestId, TestResults
from agent_queue.core.toolchains.empty_runs import ran_no_test

CanFail = Literal["yes", "no", "no_source"]
CANNOT_FAIL = "check_cannot_fail"
_MOST_FAILED_TESTS, _MOST_MESSAGES = 50, 5

_IN_WORDS: dict[Result, str] = {
    "passed": "passes",
    "failed": "fails",
    "setup_failed": "cannot be set up",
    "no_tests": "runs no test",
    "cannot_fail": "passes even with the project's source spoiled",
}


class StepResult(NamedTuple):
    step: Step
    status: Literal[
        "passed", "failed", "cannot_run"
    ]  # the last if its program or its install is missing
    seconds: float = 0
    output: str = ""
    tests: TestResults | None = None  # None if no runner reported any
    timed_out: bool = False

    @property
    def failed_tests(self) -> list[tuple[TestId, str]]:
        return [
            (test, each.message) for test, each in (self.tests or {}).items() if each.has_failed
        ]

    @property
    def has_run_tests(self) -> bool:
        return any(each.status != "skipped" for each in (self.tests or {}).values())


class CheckResult(NamedTuple):
    result: Result
    steps: Sequence[StepResult] = ()  # those that ran, less those that were left out for failing
    lost: Sequence[TestId] = ()  # if any, the steps have passed without these tests

    @property
    def tests(self) -> TestResults | None:
        """Return None if no step gave results. A test that passed in any step counts as passed."""
        known = [each.tests for each in self.steps if each.tests is not None]
        results = [item for each in known for item in each.items()]
        return dict(sorted(results, key=lambda item: item[1].status == "passed")) if known else None

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.steps)

    @property
    def failed(self) -> StepResult | None:
        return next((each for each in self.steps if each.status != "passed"), None)


def of_steps(steps: Sequence[StepResult]) -> CheckResult:
    """Return what these steps come to. A step's exit code decides, so that no report can turn it red or green."""
    if any(each.status != "passed" for each in steps):
        return CheckResult("failed", steps)
    tests = [each for each in steps if each.step.kind == "tests"]
    if any(each.has_run_tests for each in tests):
        return CheckResult("passed", steps)
    is_all_reported = all(each.tests is not None for each in tests)
    is_empty = is_all_reported or ran_no_test("\n".join(each.output for each in tests))
    return CheckResult("no_tests" if is_empty else "passed", steps)


def shown_failures(result: StepResult) -> tuple[tuple[TestId, str], ...]:
    """Return as many of the failed tests as are worth storing, with the messages of the first few."""
    failed = result.failed_tests[:_MOST_FAILED_TESTS]
    return tuple(
        (test, message if place < _MOST_MESSAGES else "")
        for place, (test, message) in enumerate(failed)
    )


class Proof(Struct, omit_defaults=True):
    """About one check, for as long as it and its files stay the same."""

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
    return _IN_WORDS[result]


def known_can_fail(proof: Proof, tests: str) -> CanFail | None:
    return None if proof.can_fail == "no" and proof.tests != tests else proof.can_fail
