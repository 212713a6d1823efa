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
    target: str
    remote: str
    land: Land
    check: (
        str | dict[str, str] | None
    )  # None keeps to the guess, even if the file comes to name a check
    review: tuple[Review, ...]
    sandbox: SandboxMode
    agent_timeout: float
    store_timeout: float


class Configuration:
    def __init__(self, file: SettingsFile | None, overrides: Overrides) -> None:
        self.file = file
        self.overrides = overrides

    @property
    def settings(self) -> Settings:
        return replace(self.file.read() if self.file else Settings(), **self.overrides)

    @cached_property
    def chosen_store(self) -> str | None:
        return os.environ.get(environment.STORE, "").strip() or self.settings.store

    @property
    def database_url(self) -> str | None:
        return None if self.chosen_store == LOCAL else self.chosen_store
