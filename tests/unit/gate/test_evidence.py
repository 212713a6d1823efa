"""What test results say about a change."""

import pytest

from agent_queue.core.gate import evidence
from agent_queue.core.gate.evidence import Runs
from agent_queue.core.model import report
from agent_queue.core.model.evidence import Evidence

STATUSES = {"+": "passed", "-": "failed", "~": "skipped", "!": "not_loaded", "?": "failed"}


def results(text):
    """Each word is a status and a test of the file f. `?` fails on a missing name."""
    return {
        f"f::{word[1:]}".removesuffix("::"): report.TestResult(
            STATUSES[word[0]], "NameError" * (word[0] == "?")
        )
        for word in text.split()
    }


def short(tests):
    return " ".join(test.removeprefix("f::") for test in tests)


@pytest.mark.parametrize(
    ("runs", "proving", "unloaded", "changed", "lost"),
    [
        (("+a +b", "+a -b", "+a", "+a"), "b", "", "", ""),
        (("+a +b", "+a ?b", "+a", "+a"), "b", "b", "", ""),
        (("+a +b", "!", "+a", "+a"), "b", "b", "", ""),
        (("+a +b", "+a +b", "+a", "+a"), "", "", "", ""),
        (("+a", "-a", "-a", "+a"), "a", "", "a", ""),
        (("+a", "+a", "+a +b", "+a +b"), "", "", "", "b"),
        (("+a ~b +c", "+a ~b +c", "+a +b", "+a +b"), "", "", "", "b"),
        (("+a +c", "+a +c", "+a +b", "+a +b"), "", "", "", ""),
        (("+a +c", "+a +c", "+a -b", "+a +b"), "", "", "b", "b"),
        (("-a", "-a", "-a +b", "-a +b"), "", "", "", "b"),
        (("+a[2]", "-a[2]", "-a[1]", "+a[1]"), "a[2]", "", "a[1]", ""),
        (("-a", "+a", "+a +b", "+a +b"), "", "", "", ""),
    ],
)
def test_the_three_facts(runs, proving, unloaded, changed, lost):
    found = evidence.of_runs(Runs(*map(results, runs)), Evidence())
    assert [*map(short, (found.proving, found.unloaded, found.changed, found.lost))] == [
        proving,
        unloaded,
        changed,
        lost,
    ]


@pytest.mark.parametrize(
    ("now", "retired", "lost"),
    [
        ("+a +b", (), ""),
        ("+a", (), "b"),
        ("", (), "a b"),
        ("+a +c", (), "b"),
        ("+a +b[7]", (), ""),
        ("+a ~b +c", (), "b"),
        ("+a -b", (), "b"),
        ("+a", ("f::b",), ""),
        ("", ("f::",), ""),
        ("", (evidence.ALL_TESTS,), ""),
    ],
)
def test_what_a_whole_run_misses(now, retired, lost):
    assert short(evidence.missing(["f::a", "f::b"], results(now), retired)) == lost


@pytest.mark.parametrize(("unloaded", "is_proven"), [((), True), (("a",), False)])
def test_only_an_assertion_that_bit_is_proof(unloaded, is_proven):
    assert evidence.is_proven(Evidence(proving=("a",), unloaded=unloaded)) == is_proven
