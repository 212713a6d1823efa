"""Runs a check on one commit, as it would go in a fresh clone."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import IO, Literal

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.checks import results, steps
from agent_queue.core.checks.results import CheckResult, StepResult
from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check, Step
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.report import Selection, TestResults
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.reports.results import combined
from agent_queue.service.checks import step_runner
from agent_queue.service.confinement import confining
from agent_queue.service.confinement.sandboxed_command import Confinement
from agent_queue.service.processes import build_daemons, logs
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.service.worktrees import services
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.services import SETUP_FAILED
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system import ports, processes
from agent_queue.system.locks import try_lock

log = logging.getLogger(__name__)

WORKTREE = "merge"
POLL_SECONDS = 0.05
# On the bare target, CI's steps show whether they can be had here. "every_step" also tries those
# that were left out.
Mode = Literal["candidate", "target", "every_step"]
RunSteps = Callable[[Provisioner], list[StepResult]]


class Cancelled(Exception):
    """The check was ended, so it has no result."""


class Overdue(Exception):
    """A step was ended for taking far longer than usual.

    That is no verdict, since it may only have been slow.
    """

    def __init__(self, result: CheckResult) -> None:
        self.result = result


class Checker:
    """Runs checks in one worktree, which it resets and provisions for each commit."""

    def __init__(
        self, project: Project, route: Route, tree: Worktree, port: int, cancelled: IsCancelled
    ) -> None:
        self.project = project
        self.route = route
        self.tree = tree
        self.cancelled = cancelled
        self.standings = Standings(project.folder)
        self.retried: set[str] = set()  # the ids of steps that run although they are left out
        self.patience: float | None = None  # After so long, a step raises Overdue.
        self.before_steps: Callable[[], None] = lambda: None
        self.used_old_install = False  # in the last run
        self.confinement: Confinement | None = None  # of the last run
        self._variables = {"AGENT_QUEUE_PORT": str(port)} | build_daemons.variables(project)

    def run(
        self,
        commit: str,
        log_path: Path,
        check: Check,
        mode: Mode = "candidate",
        afresh: bool = False,
    ) -> CheckResult:
        """Run the check's steps on the commit until one fails.

        The log has the output of the last step that ran. With `afresh`, not even the dependencies
        are kept.
        """
        run_steps = partial(self._run_steps, log_path=log_path, mode=mode)
        return self._run(commit, log_path, check, run_steps, afresh)

    def run_tests(
        self, commit: str, log_path: Path, check: Check, only: Collection[str]
    ) -> TestResults | None:
        """Return how the tests in these files and folders did, or None if no step reported.

        Every step runs, whatever fails.
        """

        def run_all(provisioner: Provisioner) -> list[StepResult]:
            return [
                self._run_step(provisioner, step, log_path, Selection(paths=only))
                for step in self.standings.due(check)
            ]

        result = self._run(commit, log_path, check, run_all)
        known = [step.tests for step in result.steps if step.tests is not None]
        if not known:
            return None
        return combined(known)

    def run_part(
        self, commit: str, log_path: Path, check: Check, part: Check, only: Selection | None
    ) -> CheckResult:
        """Run the steps of `part` until one fails.

        Of their tests, `only` these need run. The worktree is provisioned for the whole check. The
        last step runs even if it is left out.
        """

        def run_in_order(provisioner: Provisioner) -> list[StepResult]:
            *earlier, last = part.steps
            done = []
            for step in self.standings.due(replace(part, steps=tuple(earlier))):
                done.append(self._run_step(provisioner, step, log_path, only))
                if done[-1].status != "passed":
                    return done
            return [*done, self._run_step(provisioner, last, log_path, only)]

        return self._run(commit, log_path, check, run_in_order)

    def _run(
        self, commit: str, log_path: Path, check: Check, run_steps: RunSteps, afresh: bool = False
    ) -> CheckResult:
        """Make the worktree like a fresh clone of the commit, and call `run_steps` in it."""
        if self.cancelled():
            raise Cancelled

        name = self.tree.path.name
        self.tree.reset(commit)
        route = replace(self.route, check=check)
        shell = Shell(
            self.project,
            self.tree,
            route,
            self._variables,
            self.cancelled,
            _job_record(self.project, name),
        )
        with build_daemons.ended_afterwards(self.project, name) as shell.daemons:
            provisioner = Provisioner(shell, commit)
            self.tree.remove_ignored(provisioner.kept)
            result = self._provision_and_run(provisioner, log_path, run_steps, afresh)

        self.used_old_install = provisioner.skipped_install
        self.confinement = shell.confinement
        if self.cancelled():
            raise Cancelled
        return result

    def passes_unconfined(self, commit: str, log_path: Path, check: Check) -> bool:
        """Return whether the check passes outside the sandbox.

        That is never tried once the target has the code of sandboxed agents.
        """
        if self.project.store.read().ledger.has_confined_work:
            return False
        free = copy(self)
        free.project = self.project.with_settings(sandbox="off")
        try:
            return free.run(commit, log_path, check).result == "passed"
        finally:
            confining.prepare(self.project, self.tree, self.route.confined)

    def _provision_and_run(
        self, provisioner: Provisioner, log_path: Path, run_steps: RunSteps, afresh: bool
    ) -> CheckResult:
        """Install the project, start its services and run the steps.

        A setup that fails is a result, and raises nothing.
        """
        try:
            provisioner.fill(afresh)
            provisioner.dependencies.drop_build_caches()
            provisioner.install(log_path)
            with services.running(provisioner.shell, provisioner.environment(), log_path):
                self.before_steps()
                return results.of_steps(run_steps(provisioner))
        except QueueError as error:
            if error.code != SETUP_FAILED:
                raise
            if not log_path.exists():
                log_path.write_text(error.message)
            return CheckResult("setup_failed")

    def _run_steps(self, provisioner: Provisioner, log_path: Path, mode: Mode) -> list[StepResult]:
        """Run the steps that are due, and stop at the first that fails.

        On the bare target, a step of CI's that was never green here is left out instead.
        """
        check = provisioner.check
        is_on_target = mode != "candidate"
        left_out: set[str] = set()
        if mode != "every_step":
            left_out = self.standings.left_out_ids() - self.retried

        done = []
        for step in check.steps:
            if not steps.is_due(step, check, left_out):
                continue
            result = self._run_step(provisioner, step, log_path)
            if self.cancelled():
                raise Cancelled
            if result.status == "passed":
                done.append(result)
                self.standings.note_passed([step] if is_on_target else [])
            elif is_on_target and steps.may_be_left_out(result, check, self.standings.of(step)):
                log.info(
                    "Leaving out CI's step %s: it never passed here, and the target gave %s",
                    step.name,
                    result.status,
                )
                self.standings.leave_out(result, self.route.target)
                left_out.add(steps.id_of(step))
                # A formatter may have rewritten files as it failed.
                self.tree.git("reset", "--quiet", "--hard")
            else:
                return [*done, result]

        if self.tree.path.name.startswith(WORKTREE):  # Elsewhere, the work may never land.
            self.standings.note_passed(each.step for each in done)
        return done

    def _run_step(
        self, provisioner: Provisioner, step: Step, log_path: Path, only: Selection | None = None
    ) -> StepResult:
        """Install what the step needs, and run it. Raise Overdue if it outlasts `patience`."""
        if not provisioner.install_for(step, log_path):
            return StepResult(step, "cannot_run", output=logs.tail(log_path))

        shell = provisioner.shell
        lane = self.project.settings.check_lane
        env = provisioner.environment_of(step)
        with shell.prepared(step.line, env, tuple(dict(step.env))) as (command, private):
            full_timeout = command.timeout
            if self.patience and self.patience < full_timeout:
                command = command._replace(timeout=self.patience)
            reports = private / "reports"
            result = step_runner.run(step, command, reports, lane, log_path, self.cancelled, only)

        if result.timed_out and command.timeout < full_timeout:
            raise Overdue(CheckResult("failed", [result]))
        if result.status != "passed":
            shell.note_refusals(log_path)
        # This command installs from the lockfile as it starts.
        if step.is_from_ci and "uv run" in step.command:
            provisioner.dependencies.note_contents()
        return result


def worktree_name(number: int) -> str:
    return WORKTREE if number == 1 else f"{WORKTREE}-{number}"


@contextmanager
def opened(
    project: Project, route: Route, base: str, cancelled: IsCancelled = never, number: int = 1
) -> Iterator[Checker]:
    """Wait for the train's worktree of this number, and yield a checker that runs in it.

    Each number has ports of its own. All but checks side by side take turns at the first.
    """
    name, lock = _first_free(project, [worktree_name(number)], cancelled)
    with _opened_as(name, lock, project, route, base, cancelled) as checker:
        yield checker


@contextmanager
def opened_aside(
    project: Project, route: Route, base: str, most: int, cancelled: IsCancelled
) -> Iterator[Checker]:
    """Yield a checker for work that is not landing yet, in the first free of `most` worktrees."""
    name, lock = _first_free(project, [f"try-{number + 1}" for number in range(most)], cancelled)
    with _opened_as(name, lock, project, route, base, cancelled) as checker:
        yield checker


@contextmanager
def _opened_as(
    name: str, lock: IO[bytes], project: Project, route: Route, base: str, cancelled: IsCancelled
) -> Iterator[Checker]:
    """Yield a checker in the worktree whose lock is held, and release the lock afterwards.

    Any process that a killed check left there is ended first.
    """
    with lock, ports.reserved() as port:
        processes.end_recorded(_job_record(project, name))
        path = project.repository.ensure_worktree(
            project.worktrees.path(name), base, Marker(project.name)
        )
        # hooks run as the batch is stacked
        confining.prepare(project, Worktree(path), route.confined)
        yield Checker(project, route, Worktree(path), port, cancelled)


def _job_record(project: Project, name: str) -> Path:
    """Return the file that names the processes of the check in this worktree."""
    return project.folder / f"check-{name}.job"


def _first_free(
    project: Project, names: Sequence[str], cancelled: IsCancelled
) -> tuple[str, IO[bytes]]:
    """Wait for one of these worktrees, and return its name with its lock."""
    while not cancelled():
        for name in names:
            if lock := try_lock(project.worktrees.lock(name)):
                return name, lock
        time.sleep(POLL_SECONDS)
    raise Cancelled
