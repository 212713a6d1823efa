"""Narrows a check to the part that failed, which is far cheaper to run than the whole."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, takewhile, zip_longest
from typing import NamedTuple

from agent_queue.core.checks.results import CheckResult
from agent_queue.core.model.check import Check, Step
from agent_queue.core.model.record import replace
from agent_queue.core.model.report import Selection, TestId, TestResults

MOST_TESTS = 40  # A few failed tests find a branch as well as thousands do.

MOST_UNREACHED = 200  # Their names must fit into a command line.


class Focus(NamedTuple):
    """One step of a check, or some tests of that step."""

    check: Check  # as the target has it; in a monorepo it may be another project's
    step: Step
    tests: tuple[TestId, ...] = ()
    in_context: bool = False  # The tests' whole files run, after the build steps.
    unreached: tuple[TestId, ...] = ()  # The failure ended the run before these, as a panic does.

    @property
    def parts(self) -> frozenset[str]:
        """Return the names of what can fail here, which are the tests or else the step."""
        return frozenset(self.tests or [f"the step {self.step.name}"])

    def limited_to(self, parts: Collection[str]) -> "Focus":
        """Return the focus with only those of its tests that are among these parts."""
        return self._replace(tests=tuple(test for test in self.tests if test in parts))


class Parts(NamedTuple):
    """How a focus did. A test that the report does not name is in neither set."""

    failing: frozenset[str] = frozenset()
    passing: frozenset[str] = frozenset()
    is_reported: bool = True  # If false, the run broke before it could name a test.


def on_step(check: Check, step: Step, failed_tests: Sequence[TestId]) -> Focus | None:
    """Return the focus for a step that failed: a sample of its failed tests, or the step.

    Return None if it is the last step of tests and names no test, since little would then be saved.
    """
    if failed_tests:
        return Focus(check, step, _sample(failed_tests))
    later = check.steps[len(_before(check, step)) + 1 :]
    if step.kind != "tests" or any(each.kind == "tests" and not each.stands_in for each in later):
        return Focus(check, step)
    return None


def on_failure(check: Check, result: CheckResult) -> Focus | None:
    """Return the focus for the step at which a check failed, if one is worth having."""
    if result.failed is None:
        return None
    return on_step(check, result.failed.step, [test for test, _ in result.failed.failed_tests])


def with_unreached(focus: Focus, result: CheckResult, known_tests: Collection[TestId]) -> Focus:
    """Add the known tests that a failed run never came to, if they are a small part of all.

    Another bad branch may hide there, and running them first can spare a whole check.
    """
    reported = result.tests or {}
    unreached = tuple(test for test in known_tests if test not in reported)
    if not focus.tests or len(unreached) > min(MOST_UNREACHED, len(known_tests) / 3):
        return focus
    return focus._replace(unreached=unreached)


def _sample(tests: Sequence[TestId]) -> tuple[TestId, ...]:
    """Return a limited sample of the tests, taken from each file and each table in turn.

    Tests from different files and tables are likelier to fail for different causes.
    """
    tables = _in_turns(tests, key_ends_at="[")
    return tuple(_in_turns(tables, key_ends_at="::")[:MOST_TESTS])


def _in_turns(tests: Iterable[TestId], key_ends_at: str) -> list[TestId]:
    """Group the tests by their names up to `key_ends_at`, and take one from each in turn."""
    groups: dict[str, list[TestId]] = defaultdict(list)
    for test in tests:
        groups[test.partition(key_ends_at)[0]].append(test)
    return [test for test in chain.from_iterable(zip_longest(*groups.values())) if test]


def steps_to_run(focus: Focus, with_builds: bool) -> Check:
    """Return a check of the focused step, after the earlier ones whose output it may read.

    Earlier steps of tests count as builds, since a user's own step may be one.
    """
    builds = []
    if with_builds or focus.in_context:
        builds = [
            step for step in _before(focus.check, focus.step) if step.kind in ("build", "tests")
        ]
    return replace(focus.check, steps=(*builds, focus.step))


def _before(check: Check, step: Step) -> list[Step]:
    """Return the check's steps that come before this one."""
    return list(takewhile(lambda each: each.name != step.name, check.steps))


def selection(focus: Focus, known_tests: Iterable[TestId]) -> Selection | None:
    """Return the tests to run for a focus, or None if the whole step runs.

    One known test is enough to show whether a file that did not load now does.
    """
    if not focus.tests:
        return None
    if focus.in_context:
        return Selection(tests={_place_of(test) for test in focus.tests})
    chosen = set(focus.tests)
    for test in known_tests:
        if _place_of(test) in chosen:
            chosen.remove(_place_of(test))
            chosen.add(test)
    return Selection(tests=chosen)


def read(focus: Focus, result: CheckResult) -> Parts:
    """Return which parts of the focus failed and which passed in this result.

    A test passes only if the report says so, since a filter that matches no test is green in most
    runners.
    """
    own = next((each for each in result.steps if each.step == focus.step), None)
    if own is None:
        return Parts(is_reported=False)
    if not focus.tests:
        if own.status == "passed":
            return Parts(passing=focus.parts)
        return Parts(failing=focus.parts)

    if not own.tests and own.status != "passed":
        return Parts(is_reported=False)
    parts = _read_tests(focus.tests, own.tests or {})
    if own.status == "passed":  # As in a whole check, no report turns a green step red.
        return Parts(passing=parts.passing)
    return parts


def _read_tests(tests: Collection[TestId], results: TestResults) -> Parts:
    """Sort these tests into failing and passing by a runner's report.

    A test fails if its file did not load. A whole file passes if the report has tests from it, and
    does not name the file itself as failed.
    """
    failed = {test for test, result in results.items() if result.has_failed}
    passed = {test for test, result in results.items() if result.status == "passed"}
    loaded = set(map(_place_of, results))
    failing = frozenset(test for test in tests if test in failed or _place_of(test) in failed)
    passing = frozenset(test for test in tests if test in passed or test in loaded)
    return Parts(failing, passing - failing)


def _place_of(test: TestId) -> str:
    """Return the file or package that a test is in."""
    return test.partition("::")[0]
