"""The project, from which every use case starts."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Unpack

from agent_queue.core.callbacks import Notify, ignore
from agent_queue.core.forge import pulls
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import Land, Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.service.project import open_store
from agent_queue.service.project.configuration import Configuration, Overrides
from agent_queue.service.project.identity import Identity, host_name
from agent_queue.service.project.settings_file import SettingsFile
from agent_queue.service.project.worktree_folder import WorktreeFolder
from agent_queue.store.base import Store
from agent_queue.system import environment, files
from agent_queue.system.settings import Settings
from agent_queue.system.time_limits import limits

if TYPE_CHECKING:  # These load git's adapter, which a plain claim does without.
    from agent_queue.core.gate.decision import Opinion
    from agent_queue.git.remote import Remote
    from agent_queue.git.repository import Repository
    from agent_queue.service.project.destination import Destination


class Submission(NamedTuple):
    """This is what a reviewer is shown."""

    task: Task | None
    span: tuple[str, str] | None  # the commits that the change lies between
    result: str | None
    evidence: Evidence | None  # None if the change may not be run yet
    lost: list[str]  # what is said of the tests that it loses
    erased: list[str]  # and of the other work that it undoes


# Agents are started a layer above, so a front end passes this in.
Reviewer = Callable[["Project", Submission], "Opinion"]


class Project:
    """Holds a queue's store, settings and repository together.

    Each part is made when it is first needed, so that a plain claim stays quick and `doctor` can
    run with a broken settings file.
    """

    def __init__(
        self,
        identity: Identity,
        notify: Notify = ignore,
        config: Configuration | None = None,
        reviewer: Reviewer | None = None,
    ) -> None:
        self.reviewer = reviewer
        self.identity = identity
        self.name = identity.name
        self.folder = identity.folder
        self.main = identity.main
        self.host = host_name()
        self.notify = notify
        self._said: set[str] = set()

        file = SettingsFile(self.main, self.folder, self.notify_once) if self.main else None
        self.config = config or Configuration(file, {})

    def with_settings(self, **overrides: Unpack[Overrides]) -> "Project":
        """Return a copy of the project in which these settings win over the present ones."""
        config = Configuration(self.config.file, self.config.overrides | overrides)
        return Project(self.identity, self.notify, config, self.reviewer)

    @property
    def root(self) -> Path:
        """Return the top folder of the main checkout, or raise if there is no repository."""
        return self.identity.require_main().top

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @cached_property
    def store(self) -> Store:
        return open_store.open_store(
            self.identity, self.config, lambda: (self.repository, self.remote)
        )

    @cached_property
    def clone(self) -> str:
        """Return this clone's id in a shared queue. It is empty for a local queue."""
        if not self.config.database_url:
            return ""
        return self.identity.clone_id()

    @property
    def is_shared(self) -> bool:
        """Return whether the queue is in a database, which other clones may use too."""
        return self.config.database_url is not None

    def owns(self, clone: str) -> bool:
        """Return whether a record with this clone id is ours. An empty id always is."""
        return clone in ("", self.clone)

    @cached_property
    def repository(self) -> "Repository":
        """Return the repository, and set this process's time limit for git from the settings."""
        from agent_queue.git.repository import Repository

        # Git may run the project's hooks, which may take as long as its check. The limit cannot be
        # set when the project is opened, because the settings are not read until they are needed.
        limits.usual = self.settings.check_timeout
        return Repository(self.identity.require_main(), self.settings.network_timeout)

    @cached_property
    def _destination(self) -> "Destination":
        from agent_queue.service.project.destination import Destination

        return Destination(self.config, self.repository)

    @property
    def destination(self) -> Route:
        """Return the target, its remote and how work lands there. It names no check."""
        route = self._destination.route
        if route.remote is None:
            return route
        return replace(route, land=self._land)

    @property
    def _land(self) -> Land:
        """Return how work lands: as the settings say, as the queue does already, or by a push."""
        return self.settings.land or pulls.mode_in_use(self.store.read()) or "push"

    def hidden_variables(self, route: Route | None = None) -> set[str]:
        """Return the variables that no agent, check or set-up gets.

        `route` may be another caller's, and so may need a forge token that ours does not.
        """
        queue = self.store.read()
        modes: list[Land] = [self._land, pulls.mode_in_use(queue) or "push"]
        modes.append(route.land if route else "push")

        hidden = open_store.password_variables(self.config)
        if any(pulls.needs_token(queue, mode) for mode in modes):
            hidden.update(environment.FORGE_TOKENS)
        return hidden

    def redact(self, text: str) -> str:
        """Return the text without its secrets, so that it may be stored, shown or published."""
        from agent_queue.service.project import known_secrets
        from agent_queue.system import secrets

        present = frozenset(value for value in self.secret_values() if value in text)
        if present and self.main:
            tip = self.repository.last_known_tip(self._destination.route)
            if tip:
                present = known_secrets.unpublished(self.root, tip, present)
        return secrets.masked(text, present)

    def secret_values(self) -> frozenset[str]:
        """Return the secrets that an agent could read, for a log that is masked as it is written.

        The decision log's handler calls this, so nothing that it calls may log.
        """
        from agent_queue.service.project import known_secrets

        return known_secrets.values(self.main.top if self.main else None)

    def builds_on(self, task: Task | None) -> Route:
        """Return where the task's work starts from: the target, or a pull request's branch."""
        route = self.destination
        if route.land == "push":
            return route
        return pulls.builds_on(self.store.read(), route, task)

    @property
    def remote(self) -> "Remote | None":
        return self._destination.remote

    @cached_property
    def worktrees(self) -> WorktreeFolder:
        return WorktreeFolder(self.identity, self.settings.worktrees)

    @property
    def checkout_lock(self) -> Path:
        """Return the file that is locked by whoever changes the user's checkout."""
        return self.folder / "checkout.lock"

    def subfolder(self, name: str) -> Path:
        """Return a folder inside the queue's own, and make it if it is missing."""
        return files.private_folder(self.folder / name)

    def notify_once(self, message: str) -> None:
        """Show the message to the user, unless it has been shown already."""
        if message not in self._said:
            self._said.add(message)
            self.notify(message)
