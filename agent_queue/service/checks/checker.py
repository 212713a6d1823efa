"""Running a check on one commit, as it would go in a fresh clone."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import IO

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.checks.results import Result
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.toolchains.empty_runs import ran_no_test
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.service import build_daemons
from agent_queue.service.confinement import confining
from agent_queue.service.confinement.cell import Confinement
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees.provision import SETUP_FAILED, Provisioner
from agent_queue.system import ports, processes
from agent_queue.system.locks import try_lock

WORKTREE = "merge"
POLL_SECONDS = 0.05


class Cancelled(Exception):
    """The check was ended, so it has no result."""


class Checker:
    def __init__(self, project: Project, route: Route, tree: Worktree, port: int, cancelled: IsCancelled) -> None:
        self.project = project
        self.route = route
        self.tree = tree
        self.cancelled = cancelled
        self.used_old_install = False  # in the last run
        self.confinement: Confinement | None = None  # of the last run
        self._variables = {"AGENT_QUEUE_PORT": str(port)} | build_daemons.variables(project)

    def run(self, commit: str, log: Path, check: str | None = None, afresh: bool = False) -> Result:
        """`check` is another than the route's. With `afresh`, not even the dependencies are kept."""
        route = replace(self.route, check=check or self.route.check)
        assert route.check is not None
        self.tree.reset(commit)
        record = _job_record(self.project, self.tree.path.name)
        with build_daemons.ended_afterwards(self.project, self.tree.path.name) as daemons:
            provisioner = Provisioner(
                self.project, self.tree, commit, route, self._variables, self.cancelled, record, daemons
            )
            self.tree.remove_ignored(provisioner.kept)
            result = self._provision_and_run(provisioner, route.check, log, afresh)
        self.used_old_install = provisioner.skipped_install
        self.confinement = provisioner.confinement
        if self.cancelled():
            raise Cancelled
        return result

    def passes_unconfined(self, commit: str, log: Path, check: str) -> bool:
        """Never tried once the target has the code of confined agents."""
        if self.project.store.read().ledger.has_confined_work:
            return False
        free = copy(self)
        free.project = self.project.with_settings(sandbox="off")
        try:
            return free.run(commit, log, check) == "passed"
        finally:
            confining.prepare(self.project, self.tree, self.route.confined)

    def _provision_and_run(self, provisioner: Provisioner, check: str, log: Path, afresh: bool) -> Result:
        try:
            provisioner.fill(afresh)
            provisioner.dependencies.drop_build_caches()
            provisioner.install(log)
        except QueueError as error:
            if error.code != SETUP_FAILED:
                raise
            if not log.exists():
                log.write_text(error.message)
            return "setup_failed"
        if not provisioner.run(check, self.project.settings.check_lane, log):
            return "failed"
        return "no_tests" if ran_no_test(log.read_text(errors="replace")) else "passed"


def worktree_name(number: int) -> str:
    return WORKTREE if number == 1 else f"{WORKTREE}-{number}"


@contextmanager
def opened(
    project: Project, route: Route, base: str, cancelled: IsCancelled = never, number: int = 1
) -> Iterator[Checker]:
    """Each number has a worktree and ports of its own. All but checks side by side take turns at the first."""
    name = worktree_name(number)
    with _turn(project.worktrees.lock(name), cancelled), ports.reserved() as port:
        processes.end_recorded(_job_record(project, name))
        path = project.repository.ensure_worktree(project.worktrees.path(name), base, Marker(project.name))
        confining.prepare(project, Worktree(path), route.confined)  # hooks run as the batch is stacked
        yield Checker(project, route, Worktree(path), port, cancelled)


def _job_record(project: Project, name: str) -> Path:
    return project.folder / f"check-{name}.job"


def _turn(lock_path: Path, cancelled: IsCancelled) -> IO[bytes]:
    while not (lock := try_lock(lock_path)):
        if cancelled():
            raise Cancelled
        time.sleep(POLL_SECONDS)
    return lock
