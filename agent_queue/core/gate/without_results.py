"""This module finds lost tests by their text, where a check gives no results for single tests."""

import re
from collections.abc import Sequence

from agent_queue.core.gate import discovery
from agent_queue.core.gate.findings import Edit, Finding

_TEST = re.compile(
    r"(?m)^\s*((async )?def test|func Test|(it|test)\b[ (.]|#\[(\w+::)?test|@Test|@test )"
)
_SKIP = re.compile(
    r"\b(skip(Test|If|if|Unless)?|Skip(f|Now)?|xfail|expectedFailure|xit|xdescribe)\b"
    r"|\.(only|todo)\(|#\[ignore|@Disabled"
)


def findings(edits: Sequence[Edit]) -> list[Finding]:
    """Return a finding for each file that reconfigures, skips or loses tests.

    Counts are summed over all files, so that moving a test to another file is no finding.
    """
    tests = [
        edit for edit in edits if discovery.is_test_file(edit.path) or edit.path.endswith(".rs")
    ]
    found = {edit.path: "changes how the tests are run" for edit in edits if _reconfigures(edit)}
    if sum(_growth(_SKIP, edit) for edit in tests) > 0:
        found |= {edit.path: "skips a test" for edit in tests if _growth(_SKIP, edit) > 0}
    if sum(_growth(_TEST, edit) for edit in tests) < 0:
        found |= {edit.path: "loses a test" for edit in tests if _growth(_TEST, edit) < 0}
    return [Finding("tests", path, f"{path} {what}") for path, what in sorted(found.items())]


def _reconfigures(edit: Edit) -> bool:
    """Return whether the edit changes or deletes an existing settings file of a test runner."""
    return (
        discovery.is_runner_settings(edit.path)
        and not discovery.is_test_file(edit.path)
        and edit.before is not None
    )


def _growth(pattern: re.Pattern[str], edit: Edit) -> int:
    """Return how many more times the pattern occurs after the edit than before it."""
    return len(pattern.findall(edit.after or "")) - len(pattern.findall(edit.before or ""))
