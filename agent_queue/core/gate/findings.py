"""These types hold what the gate finds in a change, and the policy that it judges by."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal[
    "secret",
    "large_file",
    "link",
    "ignored_file",
    "tests",
    "hollow",
    "erased",
    "defined_twice",
    "settings",
    "marks",
    "hooks",
    "ci",
    "check",
    "protected",
    "permitted",
]


class Finding(NamedTuple):
    """The gate has a rule for this thing in a change."""

    kind: Kind
    path: str
    text: str  # a short sentence that names the file, and never holds a secret


class Policy(NamedTuple):
    """The gate judges a change by these settings."""

    check: str | None
    setup: str | None
    protected: Sequence[str]
    title: str  # of the task, if there is one
    # All else that a check runs: each step by itself, installs, fixes and services.
    commands: Sequence[str] = ()


class Edit(NamedTuple):
    """This is a changed file's text, which is None on a side where there is no such file."""

    path: str
    before: str | None
    after: str | None
