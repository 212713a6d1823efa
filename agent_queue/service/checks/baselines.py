"""Which tests passed on recent commits, so that a landing notices any that no longer run."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.gate import discovery, evidence
from agent_queue.core.model.check import Check
from agent_queue.core.model.report import TestId, TestResults
from agent_queue.core.text import digest
from agent_queue.service.project.context import Project
from agent_queue.system import files

_KEPT = 40


class Baseline(Struct):
    passed: list[TestId]
    is_of_bare_target: bool


def remember(
    project: Project, check: Check, commit: str, results: TestResults, is_of_bare_target: bool
) -> None:
    project.subfolder("tests")
    files.write_record(
        _path(project, check, commit), Baseline(evidence.passed(results), is_of_bare_target)
    )
    for old in _newest_first(project, "*.json")[_KEPT:]:
        old.unlink(missing_ok=True)


def of(project: Project, check: Check, commit: str) -> Baseline | None:
    return files.read_record(_path(project, check, commit), Baseline)


def near(project: Project, check: Check, commit: str) -> Baseline | None:
    """Return that of the commit or, where someone else has pushed it, of an earlier one with the same tests."""
    if exact := of(project, check, commit):
        return exact
    for path in _newest_first(project, f"{digest(check.command)}-*.json"):
        earlier = path.stem.rpartition("-")[2]
        if project.repository.git.contains(commit, earlier) and (
            found := of(project, check, earlier)
        ):
            changed = project.repository.git.paths(
                "diff-tree", "-r", "--name-only", earlier, commit
            )
            may_have_more = any(
                discovery.belongs_to_tests(each) or each.endswith(".rs") for each in changed
            )
            return (
                None
                if found.passed and may_have_more
                else Baseline(found.passed, is_of_bare_target=False)
            )
    return None


def _path(project: Project, check: Check, commit: str) -> Path:
    return project.folder / "tests" / f"{digest(check.command)}-{commit}.json"


def _newest_first(project: Project, pattern: str) -> list[Path]:
    times = {}
    for path in project.folder.glob(f"tests/{pattern}"):
        with suppress(FileNotFoundError):  # another check is tidying up too
            times[path] = path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)
