"""What test results say about a change, and which files count as tests or as litter."""

import pytest

from agent_queue.core.gate import discovery, evidence, temporary_files, without_results
from agent_queue.core.gate.evidence import Runs
from agent_queue.core.gate.findings import Edit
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


@pytest.mark.parametrize(
    ("changed", "touched"),
    [
        ("tests/test_a.py", "tests/test_a.py"),
        ("tests/data/rows.csv", "tests"),
        ("web/__snapshots__/b.test.js.snap", "web/b.test.js"),
        ("calc/testdata/sum.txt", "calc"),
        ("tox.ini", ""),
    ],
)
def test_data_and_configuration_touch_the_tests_that_read_them(changed, touched):
    paths = ["tests/test_a.py", "web/b.test.js", "web/c.test.js", "calc/calc_test.go"]
    assert discovery.touched_tests([changed], (), paths) == {touched}


def test_a_rust_file_is_split_into_code_and_tests():
    tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {\n    }\n}\n"
    assert discovery.rust_parts(f"fn a() {{}}\n{tests}fn b() {{}}\n") == (
        "fn a() {}\nfn b() {}\n",
        tests,
    )


def test_litter_is_what_nobody_meant():
    added = [
        "a.py.orig",
        "scratch/run.log",
        "tests/in.log",
        "tests/a.py.bak",
        "samples/b.log",
        "named.log",
        "read.log",
    ]
    assert temporary_files.among(added, ["samples/a.log"], "Add named.log", "open('read.log')") == [
        "a.py.orig",
        "scratch/run.log",
        "tests/a.py.bak",
    ]


@pytest.mark.parametrize(
    ("after", "is_found"),
    [(None, True), ("@skip\ndef test_a(): ...\n", True), ("def test_b(): ...\n", False)],
)
def test_without_results_the_text_shows_lost_and_skipped_tests(after, is_found):
    assert (
        bool(without_results.findings([Edit("test_a.py", "def test_a(): ...\n", after)]))
        == is_found
    )


@pytest.mark.parametrize(("unloaded", "is_proven"), [((), True), (("a",), False)])
def test_only_an_assertion_that_bit_is_proof(unloaded, is_proven):
    assert evidence.is_proven(Evidence(proving=("a",), unloaded=unloaded)) == is_proven
