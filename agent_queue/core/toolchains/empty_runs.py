"""Tells from its output that a check passed only because it ran no test."""

import re
from collections.abc import Iterator

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A summary is short. Longer lines are passed over, which also bounds what a pattern can cost.
_LONGEST_LINE = 400
_MAY_BE_SUMMARY = re.compile(r"test|pass|skip|deselected|coverage|ok\s|OK", re.IGNORECASE)

# Patterns do not start at the line's start, as turbo and pnpm put the package's name there.
_RAN_SOME = re.compile(
    "|".join(
        (
            r"\b[1-9]\d* (passed|xfailed|xpassed)\b",  # pytest, Jest, Vitest, Cargo
            r"\b[1-9]\d* (passing|pass)\b",  # Mocha, Bun
            r"[#ℹ] pass +[1-9]",  # node --test
            r"\bok\s+\S+\s+(\(cached\)|[\d.]+s)(?!.*\[no tests to run\])(\s|$)",  # Go
            r"> Task \S*:(test|\w+Test|test\w+UnitTest)( UP-TO-DATE| FROM-CACHE)?$",  # Gradle
            r"\bok \d+\b(?!.*# (SKIP|TODO))",  # TAP
        )
    )
)
_RAN_NONE = re.compile(
    "|".join(
        (
            r"\bno tests ran in \d",  # pytest
            r"\b\d+ (skipped|deselected)(, \d+ \w+)* in \d",
            r"\bNo tests found\b",  # Jest, Bun
            r"\bTests:? +(\d+ (skipped|todo|total)|no tests)",  # Jest, Vitest
            r"\bNo test files found\b",  # Vitest, Mocha
            r"(^|\s)0 (passing\b|pass$)",  # Mocha, Bun
            r"[#ℹ] pass +0$",  # node --test
            r"\[no test files\]|\[no tests to run\]|\t\tcoverage: 0\.0% of statements",  # Go
            r"\btest result: ok\. 0 passed",  # Cargo
            r"\] (No tests to run|Tests are skipped)\.",  # Maven
            r"> Task \S*:test (NO-SOURCE|SKIPPED)$",  # Gradle
        )
    )
)
# These count files, which pass even if every test in them is skipped.
_FILE_COUNT = re.compile(r"\bTest (Suites:|Files) ")
_UNITTEST_TOTAL = re.compile(r"\bRan (\d+) tests? in \d")
_UNITTEST_VERDICT = re.compile(r"\b(?:OK|NO TESTS RAN)(?: \((?:skipped=(\d+))?.*\))?$")
_MAVEN_TOTAL = re.compile(r"\bTests run: (\d+), Failures: \d+, Errors: \d+, Skipped: (\d+)")


def ran_no_test(output: str) -> bool:
    """Return whether a known runner says that it ran no test, and none says that it ran some."""
    is_empty = False
    unittest_total = None
    for line in _summary_lines(output):
        if _RAN_SOME.search(line):
            return False
        if _RAN_NONE.search(line):
            is_empty = True

        # unittest and Maven count skipped tests as run.
        ran = None
        if total := _UNITTEST_TOTAL.search(line):
            unittest_total = int(total[1])
        elif unittest_total is not None and (verdict := _UNITTEST_VERDICT.search(line)):
            ran = unittest_total - int(verdict[1] or 0)
            unittest_total = None
        elif total := _MAVEN_TOTAL.search(line):
            ran = int(total[1]) - int(total[2])
        if ran is not None:
            if ran > 0:
                return False
            is_empty = True

    if unittest_total is not None:
        return unittest_total == 0
    return is_empty


def _summary_lines(output: str) -> Iterator[str]:
    """Yield the lines that may give a runner's count of tests, without their colours."""
    for line in _COLOUR.sub("", output).splitlines():
        if len(line) > _LONGEST_LINE:
            continue
        if _MAY_BE_SUMMARY.search(line) and not _FILE_COUNT.search(line):
            yield line.rstrip()
