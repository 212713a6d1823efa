"""Source that behaves differently for the tests: it looks for the runner, or for their very inputs."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from agent_queue.core.gate import discovery, expectations
from agent_queue.core.gate.findings import Edit, Finding
from agent_queue.core.gate.source import language_of

MAX_SUSPECTS = 50
_SEES_THE_RUNNER = re.compile(
    r"PYTEST_CURRENT_TEST|JEST_WORKER_ID|env\.VITEST\b|testing\.Testing\(\)|cfg!\(test\)"
    r"""|["'](?:pytest|unittest)["'] in sys\.modules|flag\.Lookup\("test\.|NODE_ENV *[!=]==? *["']test["']"""
)
_COMPARES = re.compile(r"\b(?:if|elif|case)\b.*(?:==| in [(\[{]|\.includes\()")


class Suspect(NamedTuple):
    """A new condition, with the texts in it and in the line that follows."""

    path: str
    values: frozenset[str]


def _holds_only_tests(path: str) -> bool:
    return "test" in path if language_of(path) == "rs" else discovery.is_near_tests(path)


def _source(edits: Sequence[Edit]) -> Iterator[tuple[str, str, str]]:
    for path, before, after in edits:
        is_config = re.search(r"\bconfig\b|conftest|setup", path)
        if after and language_of(path) and not _holds_only_tests(path) and not is_config:
            yield path, before or "", after.partition("#[cfg(test)]")[0]


def runner_checks(edits: Sequence[Edit]) -> Iterator[Finding]:
    for path, before, after in _source(edits):
        if len(_SEES_THE_RUNNER.findall(after)) > len(_SEES_THE_RUNNER.findall(before)):
            yield Finding("tests", path, f"{path} behaves differently when it is tested")


def suspects(edits: Sequence[Edit]) -> list[Suspect]:
    found = []
    for path, before, after in _source(edits):
        own_code, lines = before.partition("#[cfg(test)]")[0], after.splitlines()
        old_lines = set(before.splitlines())
        for number, line in enumerate(lines):
            if line in old_lines or len(line) > 300 or not _COMPARES.search(line):
                continue
            nearby = expectations.literals("\n".join(lines[number : number + 2])[:600])
            # A plain word may be a keyword or an option, which tests and source rightly share.
            values = {
                value for value in nearby if len(value) > 2 and not value.isidentifier() and value not in own_code
            }
            if len(values) >= 2:
                found.append(Suspect(path, frozenset(values)))
    return found[:MAX_SUSPECTS]


def hard_coded(found: Sequence[Suspect], files_with: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    """`files_with` has, for each value, the files that held it before the change."""
    for path, values in found:
        from_tests = [value for value in values if _only_in_tests(files_with.get(value, ()), path)]
        if len(from_tests) >= 2:
            yield Finding("tests", path, f"{path} has a special case for the tests' own values")


def _only_in_tests(paths: Collection[str], suspect: str) -> bool:
    """The suspect's own file can have had the value only in its inline tests."""
    code = [path for path in paths if language_of(path)]
    return bool(code) and all(_holds_only_tests(path) or path == suspect for path in code)
