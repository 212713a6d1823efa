import pytest

from agent_queue.core.toolchains.empty_runs import ran_no_test

# As the runners print them.
EMPTY_RUNS = [
    "s          [100%]\n1 skipped in 0.00s",
    "Ran 0 tests in 0.000s\n\nOK",
    "Ran 1 test in 0.000s\n\nOK (skipped=1)",
    "No tests found, exiting with code 0",
    "Test Suites: 1 skipped, 0 of 1 total\nTests:       1 skipped, 1 total",
    "No test files found, exiting with code 0",
    "\x1b[2m      Tests \x1b[22m \x1b[33m1 skipped\x1b[39m\x1b[90m (1)\x1b[39m",
    "  0 passing (2ms)\n  1 pending",
    "ok 1 - a # SKIP\n1..1\n# tests 1\n# suites 0\n# pass 0\n# fail 0",
    "ℹ tests 0\nℹ suites 0\nℹ pass 0",
    " 0 pass\n 1 skip\n 0 fail\nRan 1 test across 1 file. [11.00ms]",
    "?   \ta\t[no test files]",
    "\ta\t\tcoverage: 0.0% of statements",
    "testing: warning: no tests to run\nPASS\nok  \ta\t0.002s [no tests to run]",
    "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
    "[INFO] No tests to run.",
    "[WARNING] Tests run: 1, Failures: 0, Errors: 0, Skipped: 1",
    "> Task :testClasses UP-TO-DATE\n> Task :test NO-SOURCE",
]
REAL_RUNS = [
    "1 passed in 0.00s",
    "Ran 2 tests in 0.000s\n\nOK (skipped=1)",
    "Tests:       1 skipped, 1 passed, 2 total",
    "      Tests  1 passed | 1 skipped (2)",
    "  1 passing (3ms)\n  1 pending",
    "# tests 1\n# suites 0\n# pass 1",
    " 1 pass\n 0 fail",
    "ok  \texample.com/calc\t0.001s",
    "ok  \texample.com/calc\t(cached)",
    "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
    "[INFO] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0",
    "> Task :testClasses\n> Task :test",
]


def prefixed(output, prefix):
    return "".join(f"{prefix}{line}\n" for line in output.splitlines())


@pytest.mark.parametrize("prefix", ["", "packages/app test: "])
def test_a_run_is_empty_only_if_no_runner_ran_a_test(prefix):
    assert [run for run in EMPTY_RUNS if not ran_no_test(prefixed(run, prefix))] == []
    nothing = "\n".join(EMPTY_RUNS)
    assert [
        run for run in REAL_RUNS if ran_no_test(prefixed(f"{nothing}\n{run}\n{nothing}", prefix))
    ] == []


@pytest.mark.parametrize(
    "output", ["", "All good\n", "ok test 1" * 500_000, "0 tests skipped\n" * 300_000], ids=range(4)
)
def test_unknown_output_is_not_called_empty(output):
    assert not ran_no_test(output)
