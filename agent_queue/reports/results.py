"""Gives all readers their ids, short messages, and one result for a test that ran twice."""

import os
from collections.abc import Iterable
from pathlib import Path

from agent_queue.core.model.report import TestId, TestResult, TestResults, TestStatus
from agent_queue.core.text import printable

MESSAGE_LIMIT = 1000
_SEVERITY = {"skipped": 0, "passed": 1, "not_loaded": 2, "failed": 3}


def relative(top: Path, path: str | Path) -> str:
    return os.path.relpath(os.path.realpath(path), top)


def id_of(place: str, name: str) -> TestId:
    """Return the id of a test in a file or a package.

    With no name, the id stands for the whole place.
    """
    if not name:
        return place
    return f"{place}::{name}"


def result_of(status: TestStatus, message: str = "") -> TestResult:
    """Return a result.

    A long message loses its middle, since some tools give the cause first and others last.
    """
    if status in ("passed", "skipped"):
        return TestResult(status)
    message = printable(message).strip()
    if len(message) > MESSAGE_LIMIT:
        half = MESSAGE_LIMIT // 2 - 2
        message = f"{message[:half]}\n…\n{message[-half:]}"
    return TestResult(status, message)


def add_attempt(results: TestResults, test: TestId, result: TestResult) -> None:
    """Let a retry replace the attempt before it, unless a filter skipped the test this time."""
    if result.status != "skipped" or test not in results:
        results[test] = result


def combined(reports: Iterable[TestResults]) -> TestResults:
    """Join the reports of runs that are not retries of each other, so any failure counts."""
    results: TestResults = {}
    for report in reports:
        for test, result in report.items():
            if test not in results or _SEVERITY[result.status] > _SEVERITY[results[test].status]:
                results[test] = result
    return results
