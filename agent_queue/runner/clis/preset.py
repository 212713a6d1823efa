"""What the runner knows of a CLI, and what it grants one."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.callbacks import IsCancelled
from agent_queue.runner import complaints
from agent_queue.runner.clis.payers import Launch, Payer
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
        """Return whether it may run any command unasked, as only a sandboxed author may."""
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
    """How to start one CLI, read its output, and give it what it needs in the sandbox."""

    program: str
    arguments: Callable[[Grant], list[str]]
    login: str  # how the user logs in
    transcript: type[Transcript] = Transcript
    limit_text: str = complaints.LIMIT
    login_text: str = complaints.LOGIN
    # It is called once, just before a start.
    environment: Callable[[Grant], dict[str, str]] = lambda _: {}
    scratch_text: Callable[[Grant], str] = lambda _: ""
    temporary_files: str | None = None  # what it leaves in a worktree that is not work
    resumes: bool = False
    resumes_elsewhere: bool = False  # in another folder than the conversation began in
    # The arguments with which a person goes on with a conversation in another folder, if they can.
    resume: Callable[[str, Mapping[str, str]], list[str] | None] = lambda *_: None
    has_shell: bool = True
    brief_on_stdin: bool = True
    state: Callable[[Mapping[str, str]], State] = lambda _: State()
    payer: Callable[[Launch], Payer | None] = lambda _: None
    # It makes the login last so many seconds, for a CLI whose processes do not take turns to renew.
    renew_login: Callable[[Launch, float, IsCancelled], None] = lambda *_: None


def simple_commands(command: str) -> list[str]:
    """Return a command and its parts, since the CLIs judge each part of a compound one alone."""
    parts = re.split(r"\s*(?:&&|\|\||[;|\n])\s*", command.strip())
    return list(dict.fromkeys([command, *parts]))
