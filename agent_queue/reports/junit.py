"""Reads the JUnit XML that Maven and Gradle write whether or not they are asked."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from agent_queue.core.model.report import TestResult, TestResults
from agent_queue.reports.results import id_of, relative, result_of

_BUILD_FILES = {
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
}
_REPORTS = {
    "target": ("surefire-reports/TEST-*.xml", "failsafe-reports/TEST-*.xml"),
    "build": ("test-results/*/TEST-*.xml",),
}
_NOT_ENTERED = {"node_modules", "src", "vendor", "venv", "testdata", "fixtures", *_REPORTS}
_DEPTH = 3  # A module lies at most this far below the top, or below another build file.
_FOLDERS_OUTSIDE_BUILDS = 500


def read(top: Path, since: int) -> list[TestResults]:
    """Return the reports that were written after `since`, which is in nanoseconds."""
    reports = []
    for module, path in _report_files(top):
        if path.stat().st_mtime_ns <= since:
            continue
        try:
            cases = list(ElementTree.parse(path).iter("testcase"))
        except ElementTree.ParseError:
            continue  # The build was killed while it wrote this file.
        place = relative(top, module)
        # Gradle lists each attempt of a test, and the last one counts.
        reports.append({_id(place, case): _result(case) for case in cases})
    return reports


def _report_files(top: Path) -> Iterator[tuple[Path, Path]]:
    """Yield each module with each of its reports, from a walk that is short in any tree."""
    waiting = deque([(top, _DEPTH, False)])
    outside_builds = 0
    while waiting:
        folder, depth, in_build = waiting.popleft()
        if not in_build:
            outside_builds += 1
            if outside_builds > _FOLDERS_OUTSIDE_BUILDS:
                continue
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        if any(entry.name in _BUILD_FILES for entry in entries):
            depth = _DEPTH
            in_build = True
        for entry in entries:
            if entry.name.startswith(".") or not entry.is_dir(follow_symlinks=False):
                continue
            if in_build:
                for pattern in _REPORTS.get(entry.name, ()):
                    yield from ((folder, path) for path in Path(entry).glob(pattern))
            if depth and entry.name not in _NOT_ENTERED:
                waiting.append((Path(entry), depth - 1, in_build))


def _id(module: str, case: ElementTree.Element) -> str:
    """Return a case's id as `Class#method`, after its module unless that is the top."""
    name = f"{case.get('classname', '')}#{case.get('name', '')}".removesuffix("#")
    if module == ".":
        return name
    return id_of(module, name)


def _result(case: ElementTree.Element) -> TestResult:
    """Return the case's result.

    Surefire marks a pass on a retry with other tags, such as flakyFailure.
    """
    for child in case:
        if child.tag in ("failure", "error"):
            message = child.get("message") or child.text or ""
            if case.get("name") == "initializationError":
                return result_of("not_loaded", message)
            return result_of("failed", message)
    if case.find("skipped") is not None:
        return result_of("skipped")
    return result_of("passed")
