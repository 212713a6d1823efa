"""Describes what a command of CI's turns out to do."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from agent_queue.core.model.check import CHEAPEST_FIRST, Kind


class Role(Enum):
    """The part that a command plays in a job."""

    CHECK = auto()
    GENERATOR = auto()  # writes files, so it is a check only together with a DIFF
    REWRITER = auto()  # a formatter in write mode, likewise
    DIFF = auto()  # asks git whether files changed
    SCRIPT = auto()  # the project's own program, of unknown purpose
    INSTALL = auto()  # into the worktree
    UNFIT = auto()  # a check that we do not run
    HAZARD = auto()  # never run
    UNKNOWN = auto()


WRITERS = (Role.GENERATOR, Role.REWRITER, Role.SCRIPT)


class Finding(NamedTuple):
    """One thing that a command does, such as running a linter or publishing a package."""

    role: Role
    name: str
    kind: Kind = "lint"
    why: str = ""
    fix: str = ""
    identity: str = ""  # equal for two commands that check the same thing
    program: str = ""  # what must be on PATH


def having(findings: Sequence[Finding], *roles: Role) -> list[Finding]:
    """Return the findings that have one of these roles."""
    return [finding for finding in findings if finding.role in roles]


def dearest_kind(findings: Sequence[Finding]) -> Kind:
    """Return the most expensive kind of check among the findings, or "lint" if none."""
    kinds = [finding.kind for finding in having(findings, Role.CHECK)]
    return max(kinds, key=CHEAPEST_FIRST.index, default="lint")
