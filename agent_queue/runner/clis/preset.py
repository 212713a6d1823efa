"""What the runner knows of a CLI, and what it grants one."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_queue.runner import complaints
from agent_queue.runner.transcripts import Transcript


class Grant(NamedTuple):
    """What an agent may do."""

    edit: bool
    commands: Sequence[str]
    scratch: Path  # a file for the preset's own use, in a folder that lasts as long as the run
    lanes: Path | None = None  # a folder that it must be able to write to
    confined: bool = False  # our sandbox is around it
    session: str | None = None  # the conversation to resume
    budget: float | None = None  # in USD

    @property
    def runs_anything(self) -> bool:
        return self.confined and self.edit


class State(NamedTuple):
    """What a confined CLI needs, beside its worktree."""

    folders: Sequence[Path] = ()  # made if missing, and writable with all below
    files: Sequence[Path] = ()  # writable in place
    lock_parents: Sequence[Path] = ()  # in which it may only make and remove folders
    logins: Sequence[Path] = ()  # readable by it, and hidden from every other confined command
    variables: str = ""  # matches the names of the credentials that it still gets
    environment: Mapping[str, str] = {}
    settings: Sequence[Path] = ()  # among the dotfiles, what it reads


class Preset(NamedTuple):
    program: str
    arguments: Callable[[Grant], list[str]]
    login: str
    transcript: type[Transcript] = Transcript
    limit_text: str = complaints.LIMIT
    login_text: str = complaints.LOGIN
    environment: Callable[[Grant], dict[str, str]] = (
        lambda _: {}
    )  # called once, just before a start
    scratch_text: Callable[[Grant], str] = lambda _: ""
    litter: str | None = None  # what it leaves in a worktree that is not work
    resumes: bool = False
    resumes_elsewhere: bool = False  # in another folder than the conversation began in
    has_shell: bool = True
    brief_on_stdin: bool = True
    state: Callable[[Mapping[str, str]], State] = lambda _: State()


def simple_commands(command: str) -> list[str]:
    """The CLIs judge each part of a compound command alone."""
    return list(dict.fromkeys([command, *re.split(r"\s*(?:&&|\|\||[;|\n])\s*", command.strip())]))
