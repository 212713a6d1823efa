"""A queue together with its repository and settings: what every use case starts from."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from agent_queue.core.errors import QueueError
from agent_queue.core.model import Route
from agent_queue.core.text import digest
from agent_queue.git.discovery import Checkout
from agent_queue.service.project import open_store, registry
from agent_queue.service.project.identity import not_a_repository
from agent_queue.service.project.settings_file import SettingsFile
from agent_queue.store.base import Store
from agent_queue.system import environment, files, settings
from agent_queue.system.settings import NONE, Settings

if TYPE_CHECKING:
    from agent_queue.git.remote import Remote
    from agent_queue.git.repository import Repository

LOCAL = "local"

Notify = Callable[[str], object]


class Project:
    def __init__(self, folder: Path, main: Checkout | None, notify: Notify = len, was_named: bool = False) -> None:
        self.name = folder.name
        self.was_named = was_named
        self.folder = folder
        self.main = main
        self.notify = notify  # for what the user should hear besides the result
        self.overrides: dict[str, Any] = {}
        self.lands_for_others = False  # true of a machine that works on tasks, and not of one that only looks
        self._said: set[str] = set()

    @cached_property
    def host(self) -> str:
        return os.environ.get("AGENT_QUEUE_HOST") or os.uname().nodename

    @cached_property
    def store(self) -> Store:
        return open_store.open_store(self)

    @cached_property
    def chosen_store(self) -> str | None:
        return os.environ.get(environment.STORE, "").strip() or self.settings.store

    @property
    def database_url(self) -> str | None:
        return None if self.chosen_store == LOCAL else self.chosen_store

    @cached_property
    def clone(self) -> str:
        """What tells us from the others that share the queue. Hosts' names repeat, and so do copied disks."""
        return f"{self.host}/{digest(registry.binding_of(self.folder), self.folder)}" if self.database_url else ""

    def owns(self, clone: str) -> bool:
        return clone in ("", self.clone)

    @property
    def root(self) -> Path:
        if self.main is None:
            raise not_a_repository()
        return self.main.top

    @cached_property
    def settings_file(self) -> SettingsFile:
        if self.main is None:
            raise not_a_repository()
        return SettingsFile(self.main, self.folder, self.notify_once)

    @property
    def settings(self) -> Settings:
        """Always the main checkout's."""
        return replace(self.settings_file.read() if self.main else Settings(), **self.overrides)

    def outlast_bad_settings(self) -> None:
        if self.main:
            self.settings_file.survives_faults = True

    @cached_property
    def repository(self) -> "Repository":
        from agent_queue.git.command import limits
        from agent_queue.git.repository import Repository

        if self.main is None:
            raise not_a_repository()
        limits.usual = self.settings.check_timeout
        return Repository(self.main, self.settings.network_timeout)

    @property
    def destination(self) -> Route:
        """The target and its remote, without a check: `checks.routes` adds that."""
        remote = self.remote
        return Route(self.settings.target or self._guessed_target, remote.name if remote else None)

    @property
    def remote(self) -> "Remote | None":
        name = None if self.settings.remote == NONE else self.settings.remote or self._guessed_remote
        return self.repository.remote(name) if name else None

    @cached_property
    def _guessed_remote(self) -> str | None:
        return self.repository.guess_remote()

    @cached_property
    def _guessed_target(self) -> str:
        remote = self.settings.remote
        return self.repository.guess_target(remote if remote not in (None, NONE) else self._guessed_remote)

    def notify_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.notify(message)

    def subfolder(self, name: str) -> Path:
        return files.private_folder(self.folder / name)

    @cached_property
    def worktree_folder(self) -> Path:
        """Outside the checkout, or tools in a worktree would find the checkout's packages, and the reverse."""
        if chosen := self.settings.worktrees:
            folder = (self.root / Path(chosen).expanduser() / self.name).resolve()
            if folder.is_relative_to(self.root):
                message = f"The setting `worktrees` names {chosen}, which is inside the checkout."
                raise QueueError("bad_settings", message, f"name a folder outside it in {settings.FILE_NAME}")
            return folder
        folder = (files.home() / self.name / "worktrees").resolve()
        if folder.is_relative_to(self.root):
            return self.root.with_name(f"{self.root.name}-worktrees") / self.name
        return folder

    def worktree_path(self, name: str) -> Path:
        registry.mark_worktree_folder(self.worktree_folder, self.name)
        return self.worktree_folder / name

    def worktree_lock(self, name: str) -> Path:
        """Held by whoever is using the worktree of this name. A task's worktree has its claim instead."""
        return self.subfolder("runs") / f"{name}.lock"

    def slot_branch(self, number: int) -> str:
        """A repository may have several queues, whose branches must not collide."""
        binding = registry.binding_of(self.folder)
        return f"agent-queue/slot-{number}" + (f".{digest(self.name)}" if binding and binding.named else "")
