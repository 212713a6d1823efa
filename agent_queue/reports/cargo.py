"""Reads the output of `cargo test`, which gives no report on a stable toolchain."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from agent_queue.core.model.report import TestResults, TestStatus
from agent_queue.core.text import printable
from agent_queue.reports.results import add_attempt, id_of, relative, result_of

_NOTED = "results/cargo"  # Our shim lists here the folders that Cargo ran in.
_BINARY = re.compile(r" +Running (?:unittests )?\S.*\.rs \((.+)\)$| +Doc-tests \S+$")
_START = re.compile(r"running \d+ tests?$")
_TEST = re.compile(
    r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (ok$|FAILED$|ignored)?"
)
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)$")
_CAPTURED = re.compile(
    r"^---- (.+) stdout ----\n(.*?)(?=^---- .+? stdout ----$|^failures:$)", re.MULTILINE | re.DOTALL
)
_COMPILER_ERROR = re.compile(r"^error(?:\[\w+\])?: (.*)\n +--> (.+?):\d+:\d+$", re.MULTILINE)
_STATUSES: dict[str, TestStatus] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class _Binary:
    """Holds the output of one test binary, or of one crate's doctests, which have no path."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.lines: list[str] = []
        self.depth = 0  # More than 1 means that a test is printing another run's output.
        self.crash = ""

    def add(self, line: str) -> None:
        """Take in one line, and keep it if it is part of this binary's own run of tests."""
        if _START.match(line):
            self.depth += 1
        elif line.startswith("test result: "):
            self.depth = max(0, self.depth - 1)
        elif (
            self.depth
            and "process didn't exit successfully" in line
            and Path(self.path).name in line
        ):
            self.depth, self.crash = 0, line
        elif self.depth == 1:
            self.lines.append(line)

    def results(self) -> TestResults:
        """Return each test's result. A crash fails the unfinished test, or else the name ""."""
        messages = dict(_CAPTURED.findall("\n".join(self.lines)))
        results: TestResults = {}
        listed = set(self.lines)
        unfinished = ""
        for line in self.lines:
            if line == "failures:":
                break
            if test := _TEST.match(line):
                name, verdict = test.groups()
                unfinished = ""
                # The test crashed, or its own output has pushed the verdict off the line.
                if not verdict:
                    unfinished = name
                    verdict = "FAILED" if f"    {name}" in listed else "ok"
                results[name] = result_of(_STATUSES[verdict], messages.get(name, ""))
        if self.crash or self.depth:
            results[unfinished] = result_of("failed", self.crash)
        return results


def was_started(folder: Path) -> bool:
    """Return whether `cargo test` went through our shim. It does not when a test starts it."""
    return (folder / _NOTED).exists()


def read(top: Path, folder: Path, output: str) -> list[TestResults]:
    """Return the report that Cargo's output holds, if any.

    A file that does not compile is reported as not loaded.
    """
    noted = folder / _NOTED
    if not noted.exists() and "\ntest result: " not in output:
        return []
    places = [top]
    if noted.exists():
        places = [*map(Path, noted.read_text().splitlines()), top]
    output = printable(output)
    results: TestResults = {}
    for binary in _binaries(output):
        if binary.path:
            source = _source_of(top, places, binary.path)
            found = {id_of(source, name): result for name, result in binary.results().items()}
        else:
            found = _doctests(top, places, binary.results())
        for test, result in found.items():
            add_attempt(results, test, result)
    if noted.exists() and not results and "error: could not compile" in output:
        for message, path in _COMPILER_ERROR.findall(output):
            results.setdefault(_located(top, places, path), result_of("not_loaded", message))
    if not results:
        return []
    return [results]


def _binaries(output: str) -> list[_Binary]:
    """Split Cargo's output at the heading of each test binary."""
    binaries = [_Binary("")]
    for line in output.splitlines():
        header = _BINARY.match(line)
        if header and not binaries[-1].depth:
            binaries.append(_Binary(header[1] or ""))
        else:
            binaries[-1].add(line)
    return binaries[1:]  # The tests before the first heading are of no known binary.


def _source_of(top: Path, places: Sequence[Path], binary: str) -> str:
    """Return the binary's root source file, or else the name of its crate.

    Cargo prints that file from its package, and does not name the package.
    """
    crate = Path(binary).name.rpartition("-")[0]
    for place in places:
        dependencies = place / f"{binary}.d"
        if not dependencies.is_file():
            continue
        source = re.search(r": ((?:\\ |\S)+)", dependencies.read_text(errors="replace"))
        if source:
            path = source[1].replace("\\ ", " ")
            return _located(top, _crate_first([place, *places], crate, binary), path)
    return crate


def _crate_first(places: Sequence[Path], crate: str, binary: str) -> Sequence[Path]:
    """Put the crate's own folder first, where several workspaces build into one folder."""
    if not Path(binary).is_absolute():
        return places

    def is_other(place: Path) -> bool:
        manifest = place / "Cargo.toml"
        if not manifest.is_file():
            return True
        return f'name = "{crate}"' not in manifest.read_text("utf-8", "replace").replace("-", "_")

    return sorted(places, key=is_other)


def _located(top: Path, places: Sequence[Path], path: str) -> str:
    """Return a path from the top, given one from the root of a workspace."""
    for place in places:
        for root in (place, *place.parents):
            if root.is_relative_to(top) and (root / path).is_file():
                return relative(top, root / path)
    return path


def _doctests(top: Path, places: Sequence[Path], results: TestResults) -> TestResults:
    """Number the doctests of each item, since their lines change with any edit above them."""
    doctests = [match for name in results if (match := _DOCTEST.match(name))]
    counts: Counter[str] = Counter()
    numbered = {}
    for doctest in sorted(doctests, key=lambda match: int(match[3])):
        item = id_of(_located(top, places, doctest[1]), doctest[2])
        counts[item] += 1
        numbered[f"{item} (doctest {counts[item]})"] = results[doctest[0]]
    return numbered
