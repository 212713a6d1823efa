"""The remote and the target that work goes to: the settings', or else the repository's usual ones."""

from functools import cached_property

from agent_queue.core.model.landing import Route
from agent_queue.git.remote import Remote
from agent_queue.git.repository import Repository
from agent_queue.service.project.configuration import Configuration
from agent_queue.system.settings import NONE


class Destination:
    def __init__(self, config: Configuration, repository: Repository) -> None:
        self._config = config
        self._repository = repository

    @property
    def route(self) -> Route:
        """Without a check, which `service/project/routes.py` adds."""
        return Route(self._config.settings.target or self._guessed_target, self._remote_name)

    @property
    def remote(self) -> Remote | None:
        return self._repository.remote(self._remote_name) if self._remote_name else None

    @property
    def _remote_name(self) -> str | None:
        chosen = self._config.settings.remote
        return None if chosen == NONE else chosen or self._guessed_remote

    @cached_property
    def _guessed_remote(self) -> str | None:
        return self._repository.guess_remote()

    @cached_property
    def _guessed_target(self) -> str:
        return self._repository.guess_target(self._remote_name or self._guessed_remote)
