"""Which files count as tests."""

import pytest

from agent_queue.core.gate import discovery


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
