"""Reads the events that our shim kept from each `go test`."""

import re
from collections import defaultdict
from pathlib import Path

from agent_queue.core.model.record import Record
from agent_queue.core.model.report import TestResult, TestResults, TestStatus
from agent_queue.reports.journals import decoded, oldest_first
from agent_queue.reports.results import add_attempt, id_of, result_of

_STATUSES: dict[str, TestStatus] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NOT_BUILT = re.compile(r"^FAIL\t(\S+) \[(?:build|setup) failed\]", re.MULTILINE)
_FRAMING = re.compile(r"=== [A-Z]+ |\s*--- [A-Z]+: |FAIL\b")


class Event(Record, frozen=True, rename="pascal"):
    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    import_path: str = ""
    failed_build: str = ""


class _Package:
    """Collects the events of one package's tests."""

    def __init__(self) -> None:
        self.statuses: dict[str, TestStatus] = {}
        self.unfinished: set[str] = set()
        self.lines: dict[str, list[str]] = defaultdict(list)

    def add(self, event: Event) -> None:
        if event.action == "output":
            self.lines[event.test].append(event.output)
        elif event.action in ("run", "cont"):
            self.unfinished.add(event.test)
        elif event.action == "pause":
            # A parallel test that awaits its turn is not to blame for a crash.
            self.unfinished.discard(event.test)
        elif event.action in _STATUSES:
            self.unfinished.discard(event.test)
            if self.statuses.get(event.test) != "failed":  # With -count, a second run is no retry.
                self.statuses[event.test] = _STATUSES[event.action]

    def results(self) -> dict[str, TestResult]:
        """Return the result of each test.

        The empty name stands for a package that failed outside its tests.
        """
        statuses = dict(self.statuses)
        if statuses.pop("", None) == "passed":
            # Before Go 1.20, what a test prints can hide its verdict or pass for another test's.
            statuses = {test: status for test, status in statuses.items() if status != "failed"}
            statuses |= dict.fromkeys(self.unfinished, "passed")
        else:
            statuses |= dict.fromkeys(self.unfinished, "failed")
        if self.statuses.get("") == "failed" and "failed" not in statuses.values():
            statuses[""] = "failed"
        return {test: self._result(test, status) for test, status in statuses.items()}

    def _result(self, test: str, status: TestStatus) -> TestResult:
        if status != "failed":
            return result_of(status)
        lines = [line for line in self.lines[test] if not _FRAMING.match(line)]
        return result_of(status, "".join(lines))


def read(folder: Path, output: str) -> list[TestResults]:
    """Return the report of all runs of `go test`, in which a later run counts as a retry."""
    runs = oldest_first(folder, "*.go")
    results: TestResults = {}
    for run in runs:
        for test, result in _read_run(run.read_text("utf-8", errors="replace"), output).items():
            add_attempt(results, test, result)
    if not any(run.stat().st_size for run in runs):
        return []
    return [results]


def _read_run(text: str, output: str) -> TestResults:
    """Return the results in one run's events. A package that was not built is "not_loaded"."""
    packages: dict[str, _Package] = defaultdict(_Package)
    compiler_output: dict[str, str] = defaultdict(str)
    not_built = {package: _compiler_errors(package, output) for package in _NOT_BUILT.findall(text)}
    for event in decoded(text, Event):
        if event.action == "build-output":
            compiler_output[event.import_path] += event.output
        elif event.failed_build:
            not_built[event.package] = compiler_output[event.failed_build]
        elif not event.test and _NOT_BUILT.match(event.output):
            not_built[event.package] = _compiler_errors(event.package, output)
        else:
            packages[event.package].add(event)
    results: TestResults = {}
    for name, package in packages.items():
        results |= {id_of(name, test): result for test, result in package.results().items()}
    return results | {name: result_of("not_loaded", message) for name, message in not_built.items()}


def _compiler_errors(package: str, output: str) -> str:
    """Return the errors from the command's output, since they have no events before Go 1.24."""
    errors = re.search(
        rf"^# {re.escape(package)}(?:_test)?(?: .*)?\n((?:\S+:\d+.*\n|\t.*\n)+)",
        output,
        re.MULTILINE,
    )
    if not errors:
        return ""
    return errors[1]
