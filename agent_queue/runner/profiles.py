"""Agent profiles: a preset or a command, with the settings laid over it."""

import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.record import replace
from agent_queue.core.text import listing
from agent_queue.runner.presets import PLAIN, PRESETS, Grant, Preset
from agent_queue.service.project.context import Project
from agent_queue.system.settings import AgentSettings

COMMAND = "command"


class Profile(NamedTuple):
    name: str
    preset: Preset
    settings: AgentSettings
    command: list[str]
    extra: list[str]

    def argv(self, grant: Grant) -> list[str]:
        return (self.command or [self.preset.program, *self.preset.arguments(grant)]) + self.extra

    def require_installed(self) -> "Profile":
        program = self.command[0] if self.command else self.preset.program
        if not shutil.which(program):
            message = f"The agent {program!r} is not installed, or not executable."
            raise QueueError(
                "no_agent", message, "install it, or name another with --with or --command"
            )
        return self

    def is_limited(self, complaint: str) -> bool:
        return _says(complaint, self.preset.limit_text, self.settings.limit_text)

    def is_logged_out(self, complaint: str) -> bool:
        return _says(complaint, self.preset.login_text, self.settings.login_text)


def _says(complaint: str, pattern: str, users_text: str | None) -> bool:
    return bool(
        re.search(
            f"{pattern}|{re.escape(users_text)}" if users_text else pattern,
            complaint,
            re.IGNORECASE,
        )
    )


class Profiles:
    """The profiles of one run. `default` does the tasks whose role names no other."""

    def __init__(
        self, project: Project, name: str | None = None, command: str | None = None
    ) -> None:
        if name and command:
            raise usage("Give --with or --command, not both.", "agent-queue run --help")
        self._root = project.root
        self._configured = project.settings.agents
        name = name or project.settings.agent
        if command is not None:
            self.default = self._build(COMMAND, AgentSettings(command=command), Path.cwd())
        else:
            self.default = self._named(name or self._first_installed(project), None)
        self._others = {
            each: self._named(each, self.default) for each in (*PRESETS, *self._configured)
        }
        self.default.require_installed()

    def get(self, name: str | None) -> Profile | None:
        return self.default if name == self.default.name else self._others.get(name or "")

    def for_role(self, role: str | None) -> Profile:
        return self.get(role) or self.default

    def _first_installed(self, project: Project) -> str:
        for name, preset in PRESETS.items():
            own_command = self._configured.get(name, AgentSettings()).command
            if own_command or shutil.which(preset.program):
                project.notify(f"Using {name}, the first agent found. --with names another.")
                return name
        message = f"No agent is installed. Looked for {listing(preset.program for preset in PRESETS.values())}."
        raise QueueError("no_agent", message, "install one, or give --command CMD")

    def _named(self, name: str, default: Profile | None) -> Profile:
        if name not in PRESETS and name not in self._configured:
            raise usage(
                f"There is no profile {name!r}. There are {listing([*self._configured, *PRESETS], 20)}."
            )
        settings = self._configured.get(name, AgentSettings())
        if name in PRESETS or settings.preset or settings.command:
            return self._build(name, settings, self._root)
        if default is None:
            raise usage(f"The profile {name!r} needs a `preset` or a `command` in the settings.")
        # A role with only instructions is played by the run's own agent.
        settings = replace(
            default.settings, instructions=settings.instructions, fallback=settings.fallback
        )
        return default._replace(
            name=name, settings=settings, extra=default.extra + _split(self._configured[name].args)
        )

    def _build(self, name: str, settings: AgentSettings, folder: Path) -> Profile:
        if settings.preset and settings.preset not in PRESETS:
            raise usage(f"There is no preset {settings.preset!r}. There are {listing(PRESETS)}.")
        preset, command = (
            PRESETS.get(settings.preset or name, PLAIN),
            _split(settings.command or ""),
        )
        if preset is PLAIN and not command:
            raise usage("The agent's command is empty.")
        if command and "/" in command[0]:  # it starts in a worktree, which may lack the file
            command[0] = str(folder / Path(command[0]).expanduser())
        return Profile(name, preset, settings, command, _split(settings.args))


def for_lone_role(project: Project, role: str) -> Profile:
    """Outside a run. A role with an agent of its own needs no other to be installed."""
    own = project.settings.agents.get(role)
    return Profiles(project, role if own and (own.command or own.preset) else None).for_role(role)


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise usage(f"The agent's command cannot be read: {error}.") from error
