"""The settings that a process goes by: the file's, with its flags laid over them."""

import os
from functools import cached_property
from typing import TypedDict

from msgspec.structs import replace

from agent_queue.core.model.landing import Land
from agent_queue.core.parse import Review
from agent_queue.service.project.settings_file import SettingsFile
from agent_queue.system import environment
from agent_queue.system.settings import SandboxMode, Settings

LOCAL = "local"


class Overrides(TypedDict, total=False):
    """These settings can be given as flags, which win over the file."""

    target: str
    remote: str
    land: Land
    # None keeps to the guessed check, even if the file comes to name one.
    check: str | dict[str, str] | None
    review: tuple[Review, ...]
    sandbox: SandboxMode
    agent_timeout: float
    store_timeout: float


class Configuration:
    """Combines the settings file, if there is one, with this process's flags."""

    def __init__(self, file: SettingsFile | None, overrides: Overrides) -> None:
        self.file = file
        self.overrides = overrides

    @property
    def settings(self) -> Settings:
        """Return the settings as they are now, since the file may change while we run."""
        from_file = self.file.read() if self.file else Settings()
        return replace(from_file, **self.overrides)

    @cached_property
    def chosen_store(self) -> str | None:
        """Return the store that the environment names, or else the one in the settings."""
        return os.environ.get(environment.STORE, "").strip() or self.settings.store

    @property
    def database_url(self) -> str | None:
        """Return the URL of the shared database, or None if the queue is in a local file."""
        if self.chosen_store == LOCAL:
            return None
        return self.chosen_store
