"""Agent profiles: a preset or a command, with the settings laid over it."""

import logging
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.callbacks import Notify
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.record import replace
from agent_queue.core.text import listing
from agent_queue.runner.presets import PLAIN, PRESETS, Grant, Preset
from agent_queue.service.project.context import Project
from agent_queue.system.settings import AgentSettings

log = logging.getLogger(__name__)

COMMAND = "command"


class Profile(NamedTuple):
    """A way to start an agent: its `command` or else its preset's, and then `extra` arguments."""

    name: str
    preset: Preset
    settings: AgentSettings
    command: list[str]
    extra: list[str]

    def argv(self, grant: Grant) -> list[str]:
        command = self.command or [self.preset.program, *self.preset.arguments(grant)]
        return command + self.extra

    @property
    def model(self) -> str | None:
        """Return the model that a preset's extra arguments choose, if they do."""
        if self.preset is PLAIN:
            return None
        found = re.search(r"(?:^| )(?:--model[ =]|-m )(\S+)", " ".join(self.extra))
        return found[1] if found else None

    def require_installed(self) -> None:
        program = self.command[0] if self.command else self.preset.program
        if not shutil.which(program):
            message = f"The agent {program!r} is not installed, or not executable."
            raise QueueError(
                "no_agent", message, "install it, or name another with --with or --command"
            )

    def is_limited(self, complaint: str) -> bool:
        """Return whether the CLI's complaint tells of a usage limit."""
        return _says(complaint, self.preset.limit_text, self.settings.limit_text)

    def is_logged_out(self, complaint: str) -> bool:
        """Return whether the CLI's complaint tells of a missing login."""
        return _says(complaint, self.preset.login_text, self.settings.login_text)


def _says(complaint: str, pattern: str, users_text: str | None) -> bool:
    """Return whether the complaint matches the pattern or has the user's text, in any case."""
    if users_text:
        pattern += f"|{re.escape(users_text)}"
    return bool(re.search(pattern, complaint, re.IGNORECASE))


class Profiles:
    """The profiles of one run. `default` does the tasks whose role names no other."""

    def __init__(
        self, project: Project, name: str | None = None, command: str | None = None
    ) -> None:
        if name and command:
            raise usage("Give --with or --command, not both.", "agent-queue run --help")
        self._root = project.root
        self._configured = project.settings.agents
        name_in_settings = project.settings.agent
        if command is not None:
            self.default = self._build(COMMAND, AgentSettings(command=command), Path.cwd())
            self.why_default = "which --command gives"
        elif name:
            self.default = self._named(name, None)
            self.why_default = "which was asked for by name"
        elif name_in_settings:
            self.default = self._named(name_in_settings, None)
            self.why_default = "which `agent` names in the settings"
        else:
            self.default = self._named(self._first_installed(project.notify), None)
            self.why_default = "the first that is installed"
        self._others = {
            each: self._named(each, self.default) for each in (*PRESETS, *self._configured)
        }
        self.default.require_installed()

    def get(self, name: str | None) -> Profile | None:
        if name == self.default.name:
            return self.default
        return self._others.get(name or "")

    def for_role(self, role: str | None) -> Profile:
        """Return the profile that has the role's name, or else the default."""
        return self.get(role) or self.default

    def _first_installed(self, notify: Notify) -> str:
        """Return the first preset that is installed or has a command, and tell the user which."""
        for name, preset in PRESETS.items():
            own_command = self._configured.get(name, AgentSettings()).command
            if own_command or shutil.which(preset.program):
                notify(f"Using {name}, the first agent found. --with names another.")
                return name
        programs = listing(preset.program for preset in PRESETS.values())
        message = f"No agent is installed. Looked for {programs}."
        raise QueueError("no_agent", message, "install one, or give --command CMD")

    def _named(self, name: str, default: Profile | None) -> Profile:
        """Return the profile of this name. One with no agent of its own builds on `default`."""
        if name not in PRESETS and name not in self._configured:
            known = listing([*self._configured, *PRESETS], 20)
            raise usage(f"There is no profile {name!r}. There are {known}.")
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
        """Return the profile for these settings. A relative command is found from `folder`."""
        if settings.preset and settings.preset not in PRESETS:
            raise usage(f"There is no preset {settings.preset!r}. There are {listing(PRESETS)}.")
        preset = PRESETS.get(settings.preset or name, PLAIN)
        command = _split(settings.command or "")
        if preset is PLAIN and not command:
            raise usage("The agent's command is empty.")
        if command and "/" in command[0]:  # it starts in a worktree, which may lack the file
            command[0] = str(folder / Path(command[0]).expanduser())
        return Profile(name, preset, settings, command, _split(settings.args))


def for_lone_role(project: Project, role: str) -> Profile:
    """Return a role's profile outside a run. One with its own agent needs no other installed."""
    own = project.settings.agents.get(role)
    has_own_agent = own and (own.command or own.preset)
    profiles = Profiles(project, role if has_own_agent else None)
    log.info("The %s uses the profile %s, %s", role, profiles.default.name, profiles.why_default)
    return profiles.for_role(role)


def _split(command: str) -> list[str]:
    """Split a command into words as a shell would, or refuse it as a usage error."""
    try:
        return shlex.split(command)
    except ValueError as error:
        raise usage(f"The agent's command cannot be read: {error}.") from error
