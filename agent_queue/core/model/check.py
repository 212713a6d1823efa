"""The check: the steps that a commit must pass."""

import shlex
from typing import Literal

from agent_queue.core.model.record import Record

Kind = Literal["lint", "types", "build", "tests"]
CHEAPEST_FIRST: tuple[Kind, ...] = ("lint", "types", "build", "tests")
SETTINGS, GUESSED = "settings", "guessed"


class Step(Record, frozen=True):
    name: str
    command: str
    kind: Kind = "tests"
    folder: str = ""  # from the repository's root; the command, its installs and its fix all start there
    source: str = SETTINGS  # or GUESSED, or the path of the CI file that it comes from
    env: tuple[tuple[str, str], ...] = ()
    installs: tuple[str, ...] = ()  # what it needs beyond `setup`; each is skipped while the manifests are the same
    fix: str | None = None  # mends what the step would find, as a formatter or a code generator does
    stands_in: bool = False  # guessed tests, which run only if CI's own tests cannot run here

    @property
    def is_from_ci(self) -> bool:
        return self.source not in (SETTINGS, GUESSED)

    @property
    def line(self) -> str:
        """The command as it is typed at the root."""
        return in_folder(self.folder, self.command)


class LeftOut(Record, frozen=True):
    """Something that the project's CI checks, and we do not."""

    name: str
    why: str


def in_folder(folder: str, command: str) -> str:
    if not folder:
        return command
    return f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command}"
