"""This module judges a change by the results of single tests, on the old code and the new."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import GateRecord, LandingRequest, TestsLost
from agent_queue.core.model.record import replace
from agent_queue.core.model.report import TestId, TestResults
from agent_queue.core.text import listing, unique

MOST_IDS = 200  # in each list
ALL_TESTS = "::"  # as a retired id, for a landing that may lose any
_MOST_RETIRED = 2000
_ROW = re.compile(r"(?s)(?<=\w)(\[.*\]|/\S*)$")
_MISSES_A_NAME = re.compile(
    r"\b(Import|ModuleNotFound|Name|Reference)Error|has no attribute|unexpected keyword argument"
    r"|is not defined"
    r"|is not a (function|constructor)|Cannot find module|does not provide an export"
)


class Runs(NamedTuple):
    """These are the results of the touched tests, old and new, on the old code and the new.

    Each is empty if it was not needed.
    """

    new_on_new: TestResults
    new_on_old: TestResults | None  # None if no code changed
    old_on_new: TestResults
    old_on_old: TestResults


def passed(results: TestResults) -> list[TestId]:
    return [test for test, result in results.items() if result.status == "passed"]


def failed(results: TestResults) -> list[TestId]:
    return [test for test, result in results.items() if result.has_failed]


def of_runs(runs: Runs, evidence: Evidence) -> Evidence:
    """Return the evidence with the tests that the change adds, needs, breaks or loses."""
    before = passed(runs.old_on_old)
    after = passed(runs.new_on_new)
    new = set(after) - set(before)
    failed_anyway = set(failed(runs.old_on_old))
    changed = [test for test in failed(runs.old_on_new) if test not in failed_anyway]
    proving, unloaded = _proof(runs, after, new, failed_anyway)
    failing = [test for test in failed(runs.new_on_new) if test not in failed_anyway]

    # A failure may have cut the run short. The landing compares the whole suite in any case.
    gone = [] if failing else sorted(set(before) - set(after))
    return replace(
        evidence,
        is_known=True,
        added=len(new),
        proving=tuple(proving[:MOST_IDS]),
        unloaded=tuple(test for test in proving[:MOST_IDS] if test in unloaded),
        changed=tuple(changed[:MOST_IDS]),
        lost=tuple(_not_merely_renamed(gone, len(new), runs)[:MOST_IDS]),
        retired=_retired(gone),
        new=tuple(sorted(runs.new_on_new.keys() - runs.old_on_old.keys())[:MOST_IDS]),
        failing=tuple(failing[:MOST_IDS]),
    )


def _proof(
    runs: Runs, after: list[TestId], new: set[TestId], failed_anyway: set[TestId]
) -> tuple[list[TestId], set[TestId]]:
    """Return the tests that pass only with the change, and those of them that only missed a name.

    Tests that really failed on the old code come first, since they are the stronger evidence.
    """
    if runs.new_on_old is None:
        return [], set()
    really_failed: list[TestId] = []
    unloaded: list[TestId] = []
    for test in after:
        result = runs.new_on_old.get(test)
        if result is None and test in new:
            unloaded.append(test)
        elif result and result.has_failed:
            misses_a_name = result.status == "not_loaded" or _MISSES_A_NAME.search(result.message)
            if misses_a_name and test not in failed_anyway:
                unloaded.append(test)
            else:
                really_failed.append(test)
    return [*really_failed, *unloaded], set(unloaded)


def _not_merely_renamed(gone: list[TestId], added: int, runs: Runs) -> list[TestId]:
    """Return those of the tests that no longer pass which are really lost.

    Tests were only renamed, moved or folded together if as many run as before, and the old ones
    pass on the new code.
    """
    skipped = {test for test in gone if test in runs.new_on_new}
    if added < len(gone) - len(skipped):
        return gone

    # A row whose values were edited gets a new id. If the old one fails, it has been changed,
    # which is reported separately.
    still_passing = set(passed(runs.old_on_new))
    rows_before = Counter(map(_table_of, passed(runs.old_on_old)))
    rows_after = Counter(map(_table_of, passed(runs.new_on_new)))
    fewer_rows = rows_before - rows_after
    return [
        test
        for test in gone
        if test in skipped or (test not in still_passing and fewer_rows[_table_of(test)])
    ]


def missing(
    before: Collection[TestId], results: TestResults, retired: Collection[str]
) -> list[TestId]:
    """Return the tests of a whole suite that no longer pass, and that the gate did not see go.

    An id may change by itself, as with a random parameter, or move with its file. So one that has
    merely vanished counts only if there are fewer tests of its name.
    """
    retired = set(retired)
    if ALL_TESTS in retired:
        return []
    expected = [test for test in before if test not in retired and _file_of(test) not in retired]
    now = set(passed(results))
    shortfall = Counter(map(_name_of, expected)) - Counter(map(_name_of, now))
    return [
        test
        for test in expected
        if test not in now and (test in results or shortfall[_name_of(test)])
    ]


def retired_by(requests: Iterable[LandingRequest]) -> tuple[str, ...]:
    """Return the tests that these landings are allowed to lose."""
    retired: list[str] = []
    for request in requests:
        # A revert takes its task's tests along, and the target may have dropped any.
        if request.reverts or request.takes_in_target:
            retired.append(ALL_TESTS)
        else:
            retired += request.retired
    return unique(retired)


def outcome_of(tests: Sequence[TestId]) -> TestsLost:
    """Return the result of a landing that would lose these tests, cut to a size fit to store."""
    return TestsLost(tuple(tests[:MOST_IDS]), _retired(tests))


def with_lost(record: GateRecord, outcome: TestsLost) -> GateRecord:
    """Return the record with the tests that a landing found missing added to its evidence."""
    known = record.evidence or Evidence()
    lost = unique([*known.lost, *outcome.tests])[:MOST_IDS]
    retired = unique([*known.retired, *outcome.retired])
    return replace(record, evidence=replace(known, is_known=True, lost=lost, retired=retired))


def with_whole_run(record: GateRecord) -> GateRecord:
    """Return the record as it stands once the landing has given results for the whole suite.

    Of work that touches no test, nothing is known until then.
    """
    if record.evidence is None:
        return record
    is_known = record.evidence.is_known or not record.evidence.touches_tests
    evidence = replace(record.evidence, is_known=is_known, retired=(), new=(), failing=())
    return replace(record, evidence=evidence)


def findings(evidence: Evidence) -> list[Finding]:
    """Return a finding that names the lost tests, if there are any."""
    if not evidence.lost:
        return []
    text = f"{_tests(evidence.lost)} would no longer run: {listing(evidence.lost, 5)}"
    return [Finding("tests", "", text)]


def is_proven(evidence: Evidence) -> bool:
    """Return whether no old test suffers, and a test needs the change or none has to.

    A test that only missed a name does not count, since it would as well pass on a stub, or on code
    that nothing calls.
    """
    if evidence.changed or evidence.lost:
        return False
    return len(evidence.proving) > len(evidence.unloaded) or not evidence.needs_proof


def in_words(evidence: Evidence) -> list[str]:
    """Return the phrases that tell a person what the tests show about the change."""
    parts = [_proof_in_words(evidence)]
    if evidence.changed:
        parts.append(f"it breaks {_tests(evidence.changed, 'old ')}, which it changed")
    if evidence.lost:
        parts.append(f"{_tests(evidence.lost)} lost")
    return parts


def _proof_in_words(evidence: Evidence) -> str:
    """Say which tests need the change, or why none does."""
    really_failed = [test for test in evidence.proving if test not in evidence.unloaded]
    if really_failed:
        verb = "fails" if len(really_failed) == 1 else "fail"
        return f"{_tests(really_failed, 'new ')} {verb} without it"
    if evidence.proving:
        return f"{_tests(evidence.proving, 'new ')} cannot load without it"
    if not evidence.needs_proof:
        return "no code changed"
    if not evidence.is_known:
        return "not proven, as there are no test results"
    if evidence.added:
        return "no test proves it, as its new ones pass without it"
    return "no test proves it"


def _tests(tests: Collection[TestId], kind: str = "") -> str:
    """Count the tests in words, such as "3 new tests". A full list may have been cut short."""
    if len(tests) == 1:
        return f"1 {kind}test"
    if len(tests) >= MOST_IDS:
        return f"{MOST_IDS} or more {kind}tests"
    return f"{len(tests)} {kind}tests"


def _retired(gone: Collection[TestId]) -> tuple[str, ...]:
    """Return the ids to store for tests that are gone. Their files stand for very many."""
    if len(gone) <= _MOST_RETIRED:
        return unique(gone)
    return unique(map(_file_of, gone))


def _table_of(test: TestId) -> str:
    """Return the id without pytest's parameters or Go's subtest."""
    place, _, name = test.partition("::")
    return f"{place}::{_ROW.sub('', name)}"


def _name_of(test: TestId) -> str:
    """Return the test's name without its file, parameters or digits, which may all change."""
    return re.sub(r"\d+", "", _table_of(test).partition("::")[2])


def _file_of(test: TestId) -> str:
    """Return the id that stands for all tests in this test's file."""
    return f"{test.partition('::')[0]}::"
