"""The check: the steps that a commit must pass."""

import posixpath
import re
import shlex
from typing import Literal

from agent_queue.core.model.record import Record

Kind = Literal["lint", "types", "build", "tests"]
CHEAPEST_FIRST: tuple[Kind, ...] = ("lint", "types", "build", "tests")
Result = Literal["passed", "failed", "setup_failed", "no_tests", "cannot_fail"]

SETTINGS = "settings"
GUESSED = "guessed"
ONLY_STEP = "check"  # the name of a check that is one command
_LEADING_CD = re.compile(r"cd ('[^']+'|[\w@%+=:,./-]+) && (.*)", re.DOTALL)
_ANY_CD = re.compile(r"(?:^|[;&\n])\s*cd\s")


class Step(Record, frozen=True):
    """A step is one command of a check, such as its linter or its tests."""

    name: str
    command: str
    kind: Kind = "tests"
    # From the repository's root. The command, its installs and its fix all start there.
    folder: str = ""
    source: str = SETTINGS  # or GUESSED, or the path of the CI file that it comes from
    env: tuple[tuple[str, str], ...] = ()
    # What it needs beyond `setup`. Each is skipped while the manifests are the same.
    installs: tuple[str, ...] = ()
    # A command that fixes what the step would find, as a formatter or a code generator does.
    fix: str | None = None
    stands_in: bool = False  # guessed tests, which run only if CI's own tests cannot run here

    @property
    def is_from_ci(self) -> bool:
        return self.source not in (SETTINGS, GUESSED)

    @property
    def line(self) -> str:
        """Return the command as it is typed at the repository's root."""
        return in_folder(self.folder, self.command)


class Check(Record, frozen=True):
    """A check is the list of steps that a commit must pass.

    It is resolved from the target, never from a branch. A project with nothing to check yet has no
    steps.
    """

    steps: tuple[Step, ...] = ()
    # The folder of the project that it is for, which is the one that a guessed `setup` installs.
    folder: str = ""
    # A check that nobody chose follows the project, and must show that it can fail.
    guessed: bool = False
    ci_files: str = ""  # a digest of those that it was read from

    @property
    def command(self) -> str:
        """Return the check as one shell line, by which it is shown and its results are stored."""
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
    """Return the step's line, in a subshell if it changes folder or has several lines."""
    if step.folder or "\n" in step.command:
        return f"({step.line.strip()})"
    return step.line


def in_folder(folder: str, command: str) -> str:
    """Return a shell line that runs the command in the folder."""
    if not folder:
        return command
    if folder.startswith("-"):  # `cd` would take it for an option
        folder = f"./{folder}"
    return f"cd {shlex.quote(folder)} && {command}"


def split_folder(check: str) -> tuple[str, str]:
    """Split `cd FOLDER && COMMAND` into its folder and its command.

    The folder is empty, and the line stays whole, unless it has one `cd` and that leads to a
    subfolder of the repository.
    """
    found = _LEADING_CD.fullmatch(check)
    if found is None or _ANY_CD.search(found[2]):
        return "", check

    folder = posixpath.normpath(found[1].strip("'"))
    if folder.startswith("/") or folder.split("/")[0] in (".", ".."):
        return "", check
    return folder, found[2]
