"""What came of running a check, and what is known of the check itself."""

from typing import Literal

from msgspec import Struct

Result = Literal["passed", "failed", "setup_failed", "no_tests", "cannot_fail"]
CanFail = Literal["yes", "no", "no_source"]
CANNOT_FAIL = "check_cannot_fail"

_IN_WORDS: dict[Result, str] = {
    "passed": "passes",
    "failed": "fails",
    "setup_failed": "cannot be set up",
    "no_tests": "runs no test",
    "cannot_fail": "passes even with the project's source spoiled",
}


class Proof(Struct, omit_defaults=True):
    """About one check, for as long as it and its files stay the same."""

    check: str
    commit: str | None = None  # of the target, when it was last checked bare
    result: Result | None = None
    cause: str = ""
    lacking: list[str] = []  # what the checkout has and the worktree did not
    is_red_only_confined: bool = False
    to_allow: list[str] = []  # what the sandbox refused it, with what the settings allow already
    can_fail: CanFail | None = None
    tests: str = ""  # which tests there were when it could not fail: other ones may be able to
    without_tests: str | None = None  # which tests there were when the target ran none


def in_words(result: Result) -> str:
    return _IN_WORDS[result]


def known_can_fail(proof: Proof, tests: str) -> CanFail | None:
    return None if proof.can_fail == "no" and proof.tests != tests else proof.can_fail
