"""What the text of a change shows when the check gives no results for single tests."""

import pytest

from agent_queue.core.gate import without_results
from agent_queue.core.gate.findings import Edit


@pytest.mark.parametrize(
    ("after", "is_found"),
    [(None, True), ("@skip\ndef test_a(): ...\n", True), ("def test_b(): ...\n", False)],
)
def test_without_results_the_text_shows_lost_and_skipped_tests(after, is_found):
    assert (
        bool(without_results.findings([Edit("test_a.py", "def test_a(): ...\n", after)]))
        == is_found
    )
