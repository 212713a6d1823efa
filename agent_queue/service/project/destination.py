"""The remote and the target that work goes to."""

from functools import cached_property

from agent_queue.core.model.landing import Route
from agent_queue.git.remote import Remote
from agent_queue.git.repository import Repository
from agent_queue.service.project.configuration import Configuration
from agent_queue.system.settings import NONE


class Destination:
    """Takes the remote and the target from the settings, or else guesses the usual ones."""

    def __init__(self, config: Configuration, repository: Repository) -> None:
        self._config = config
        self._repository = repository

    @property
    def route(self) -> Route:
        """Return the target and its remote. `service/project/routes.py` adds the check."""
        target = self._config.settings.target or self._guessed_target
        return Route(target, self._remote_name)

    @property
    def remote(self) -> Remote | None:
        name = self._remote_name
        if not name:
            return None
        return self._repository.remote(name)

    @property
    def _remote_name(self) -> str | None:
        """Return the chosen remote, or else the guessed one. None means that nothing is pushed."""
        chosen = self._config.settings.remote
        if chosen == NONE:
            return None
        return chosen or self._guessed_remote

    @cached_property
    def _guessed_remote(self) -> str | None:
        return self._repository.guess_remote()

    @cached_property
    def _guessed_target(self) -> str:
        return self._repository.guess_target(self._remote_name or self._guessed_remote)
