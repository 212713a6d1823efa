"""Reads a project's CI files, and returns the checks that can run here and those that cannot."""

import logging
import re
from collections.abc import Iterable
from typing import NamedTuple

from agent_queue.core.model.check import LeftOut, Step
from agent_queue.core.model.record import replace
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.recipe import Tree
from agent_queue.core.workflows import documents, environment, hooks, merging
from agent_queue.core.workflows.documents import PRE_COMMIT, UnreadableError
from agent_queue.core.workflows.installs import Installer
from agent_queue.core.workflows.jobs import Flattener, Job, JobStep
from agent_queue.core.workflows.judging import Judge
from agent_queue.core.workflows.machine import Machine
from agent_queue.core.workflows.picking import Pick, Picker

__all__ = ["Machine", "Reading", "ci_files", "read"]

log = logging.getLogger(__name__)

MAX_WORKFLOWS = 60
_MAX_COMPOSE_FILES = 4
# Work on any other target, such as a branch for one run, is bound for one of these in the end.
_TRUNKS = ("main", "master", "develop", "trunk")
_COMPOSE_FILE = re.compile(r"([\w.-]+/){0,2}(docker-)?compose(\.\w+)?\.ya?ml")


class Reading(NamedTuple):
    """The checks that a project's CI runs, as far as they can run here."""

    steps: tuple[Step, ...]
    left_out: tuple[LeftOut, ...]
    databases: tuple[str, ...]  # "postgres", "mysql", "redis" or "mongo"
    untested: frozenset[str]  # the folders in which CI runs tests that no step stands for


def ci_files(paths: Iterable[str]) -> list[str]:
    """Return the tracked files that `read` may take steps from."""
    return sorted(filter(documents.is_ci_file, paths))


def read(tree: Tree, machine: Machine) -> Reading:
    """Return what the project's CI checks. A file that cannot be read is listed as left out."""
    reader = _Reader(tree, machine)
    workflows = documents.workflow_files(tree.blobs)
    for path in workflows[:MAX_WORKFLOWS]:
        reader.add(path)
    if PRE_COMMIT in tree.blobs:
        reader.add(PRE_COMMIT)

    unread = [
        LeftOut(path, f"only {MAX_WORKFLOWS} workflows are read")
        for path in workflows[MAX_WORKFLOWS:]
    ]
    unread += [
        LeftOut(path, f"{name} files are not read")
        for path, name in documents.other_ci(tree.blobs).items()
    ]

    steps = merging.merged(reader.picks)
    left_out = merging.grouped(reader.left_out + merging.repeats(reader.picks, steps) + unread)
    return Reading(steps, left_out, reader.databases(), frozenset(reader.untested))


class _Reader:
    """Collects the checks of one CI file after another."""

    def __init__(self, tree: Tree, machine: Machine) -> None:
        self.picks: list[list[Pick]] = []  # of each job
        self.left_out: list[LeftOut] = []
        self.untested: set[str] = set()
        self._machine = machine
        self._root = Folder.root_of(tree)
        self._flattener = Flattener(self._root, machine)
        self._judge = Judge()
        self._installer = Installer(tree, self._root)
        self._services: list[str] = []

    def add(self, path: str) -> None:
        """Add the checks of one file, or list the file as left out if it cannot be read."""
        try:
            if path == PRE_COMMIT:
                self._add_hooks()
            else:
                self._add_workflow(path)
        except UnreadableError as error:
            self.left_out.append(LeftOut(path, str(error)))
        except Exception as error:  # anyone may write these files, and no file may stop a run
            log.info("The CI file %s is left out, since reading it raised %r", path, error)
            self.left_out.append(LeftOut(path, f"it could not be read ({type(error).__name__})"))

    def _add_workflow(self, path: str) -> None:
        """Add a workflow's jobs, if a change to the target or to a usual trunk starts it."""
        for branch in (self._machine.target, *_TRUNKS):
            if event := documents.event_of(self._flattener.load(path), branch):
                for job in self._flattener.jobs(path, event, branch):
                    self._add_job(job, event)
                return

    def _add_job(self, job: Job, event: str) -> None:
        """Pick one job's checks, and record what it leaves out."""
        picker = Picker(job, self._root, self._machine, self._judge, self._installer)
        picker.pick()
        self._services += job.services
        if not job.why_not:
            self.untested |= picker.untested

        picks = picker.picks
        left_out = picker.left_out
        if event == "push" and picker.publishes:
            # What such a job builds and runs serves the release.
            picks = [pick for pick in picks if pick.step.kind != "build"]
            left_out = []
        if job.why_not and (left_out or not job.steps):
            left_out = [LeftOut(job.name, job.why_not)]
        elif picks and job.has_other_rows:
            why = "the other systems and versions of its matrix are not run"
            left_out.append(LeftOut(job.name, why))

        self.picks.append(picks)
        self.left_out += left_out

    def _add_hooks(self) -> None:
        """Add a step for pre-commit unless CI has one, and make it skip the unsafe hooks."""
        skipped = hooks.skipped(self._flattener.load(PRE_COMMIT), self._root, self._judge)
        if not any(_runs_hooks(pick) for job in self.picks for pick in job):
            run = "uvx pre-commit run --all-files"
            step = JobStep(
                title="", run=run, uses="", inputs={}, env={}, folder="", source=PRE_COMMIT
            )
            self._add_job(Job("pre-commit", [step]), "pull_request")
        if not skipped:
            return

        for job in self.picks:
            for index, pick in enumerate(job):
                if _runs_hooks(pick):
                    job[index] = pick._replace(step=_skipping(pick.step, skipped))
        self.left_out += [hook for hook in skipped if hook.name != hooks.ABOUT_THE_BRANCH]

    def databases(self) -> tuple[str, ...]:
        """Return the kinds of database that CI starts as services, by command or with Compose."""
        commands = self._judge.seen
        texts = self._services + list(filter(environment.starts_a_service, commands))
        if any(re.search(r"docker[ -]compose", text) for text in commands):
            files = [
                path
                for path in self._root.files
                if "compose" in path and _COMPOSE_FILE.fullmatch(path)
            ]
            for path in files[:_MAX_COMPOSE_FILES]:
                texts += re.findall(r"image:.*", self._root.text(path))
        return tuple(environment.databases_in("\n".join(texts)))


def _skipping(step: Step, skipped: list[LeftOut]) -> Step:
    """Return a pre-commit step with these hooks added to its `SKIP` variable."""
    env = dict(step.env)
    names = [env.get("SKIP"), *(hook.name for hook in skipped)]
    env["SKIP"] = ",".join(filter(None, names))
    return replace(step, env=tuple(env.items()))


def _runs_hooks(pick: Pick) -> bool:
    """Return whether the step runs pre-commit's hooks."""
    return any(
        re.search(r"\b(pre-commit|prek) run", identity)
        for identity in pick.identities | pick.besides
    )
