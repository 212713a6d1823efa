"""Remembers which tests passed on recent commits, so a landing notices any that stop running."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.gate import discovery, evidence
from agent_queue.core.model.check import Check
from agent_queue.core.model.report import TestId, TestResults
from agent_queue.core.text import digest
from agent_queue.git.command import Git
from agent_queue.service.project.context import Project
from agent_queue.system import files

_KEPT = 40


class Baseline(Struct):
    """These tests passed on one commit, which was either the bare target or a candidate."""

    passed: list[TestId]
    is_of_bare_target: bool


def remember(
    project: Project, check: Check, commit: str, results: TestResults, is_of_bare_target: bool
) -> None:
    """Store which tests passed on the commit, and delete the oldest baselines."""
    project.subfolder("tests")
    baseline = Baseline(evidence.passed(results), is_of_bare_target)
    files.write_record(_path(project.folder, check, commit), baseline)
    for old in _newest_first(project.folder, "*.json")[_KEPT:]:
        old.unlink(missing_ok=True)


def of(folder: Path, check: Check, commit: str) -> Baseline | None:
    """Return the baseline of this very commit, from the queue's folder."""
    return files.read_record(_path(folder, check, commit), Baseline)


def near(folder: Path, git: Git, check: Check, commit: str) -> Baseline | None:
    """Return the commit's baseline, or else that of an ancestor with the same tests.

    A commit that someone else has pushed has none of its own.
    """
    if exact := of(folder, check, commit):
        return exact

    for path in _newest_first(folder, f"{digest(check.command)}-*.json"):
        earlier = path.stem.rpartition("-")[2]
        if not git.contains(commit, earlier):
            continue
        found = of(folder, check, earlier)
        if found is None:
            continue
        changed = git.paths("diff-tree", "-r", "--name-only", earlier, commit)
        if found.passed and any(map(_may_hold_tests, changed)):
            return None
        return Baseline(found.passed, is_of_bare_target=False)
    return None


def _may_hold_tests(path: str) -> bool:
    return discovery.belongs_to_tests(path) or path.endswith(".rs")


def _path(folder: Path, check: Check, commit: str) -> Path:
    return folder / "tests" / f"{digest(check.command)}-{commit}.json"


def _newest_first(folder: Path, pattern: str) -> list[Path]:
    times = {}
    for path in folder.glob(f"tests/{pattern}"):
        with suppress(FileNotFoundError):  # another check is tidying up too
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)
