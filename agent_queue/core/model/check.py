"""The check: the steps that a commit must pass."""

import posixpath
import re
import shlex
from typing import Literal

from agent_queue.core.model.record import Record

Kind = Literal["lint", "types", "build", "tests"]
CHEAPEST_FIRST: tuple[Kind, ...] = ("lint", "types", "build", "tests")
Result = Literal["passed", "failed", "setup_failed", "no_tests", "cannot_fail"]

SETTINGS, GUESSED = "settings", "guessed"
ONLY_STEP = "check"  # the name of a check that is one command
_LEADING_CD = re.compile(r"cd ('[^']+'|[\w@%+=:,./-]+) && (.*)", re.DOTALL)


class Step(Record, frozen=True):
    name: str
    command: str
    kind: Kind = "tests"
    folder: str = (
        ""  # from the repository's root; the command, its installs and its fix all start there
    )
    source: str = SETTINGS  # or GUESSED, or the path of the CI file that it comes from
    env: tuple[tuple[str, str], ...] = ()
    installs: tuple[
        str, ...
    ] = ()  # what it needs beyond `setup`; each is skipped while the manifests are the same
    fix: str | None = (
        None  # mends what the step would find, as a formatter or a code generator does
    )
    stands_in: bool = False  # guessed tests, which run only if CI's own tests cannot run here

    @property
    def is_from_ci(self) -> bool:
        return self.source not in (SETTINGS, GUESSED)

    @property
    def line(self) -> str:
        """The command as it is typed at the root."""
        return in_folder(self.folder, self.command)


class Check(Record, frozen=True):
    """It is resolved from the target, and never from a branch. A project with nothing to check yet has no steps."""

    steps: tuple[Step, ...] = ()
    folder: str = (
        ""  # of the project that it is for, which is the one that a guessed `setup` installs
    )
    guessed: bool = (
        False  # a check that nobody chose follows the project, and must show that it can fail
    )
    ci_files: str = ""  # a digest of those that it was read from

    @property
    def command(self) -> str:
        """The whole check as one line of shell, by which it is shown and its results are remembered."""
        steps = [step for step in self.steps if not step.stands_in]
        if len(steps) == 1:
            return steps[0].line
        return " && ".join(_enclosed(step) for step in steps)

    @property
    def has_tests(self) -> bool:
        return any(step.kind == "tests" for step in self.steps)


class LeftOut(Record, frozen=True):
    """Something that the project's CI checks, and we do not."""

    name: str
    why: str


def _enclosed(step: Step) -> str:
    if step.folder or "\n" in step.command:
        return f"({step.line.strip()})"
    return step.line


def in_folder(folder: str, command: str) -> str:
    if not folder:
        return command
    return f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command}"


def split_folder(check: str) -> tuple[str, str]:
    """Return the folder that a check is for, and the command that runs there."""
    found = _LEADING_CD.fullmatch(check)
    if found is None or re.search(r"(?:^|[;&\n])\s*cd\s", found[2]):
        return "", check
    folder = posixpath.normpath(found[1].strip("'"))
    is_inside = not folder.startswith("/") and folder.split("/")[0] not in (".", "..")
    return (folder, found[2]) if is_inside else ("", check)
