"""Passing a run's options on to the workers who claim tasks during it."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

from agent_queue.core.model.task import Task
from agent_queue.core.runs import kept_flags
from agent_queue.service.project.configuration import Overrides
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.system import files
from agent_queue.system.locks import is_locked
from agent_queue.system.settings import NONE

# These come from --target, --no-push, --land, --check and --review.
_PASSED_ON = ("target", "remote", "land", "check", "review")


def announce(project: Project, run: str, flags: Overrides, held: ExitStack) -> None:
    """Write down the run's options that other workers must keep to, until `held` closes."""
    options = {name: value for name, value in flags.items() if name in _PASSED_ON}
    if options.get("check") == NONE:  # Nobody else's work lands untested for this run's sake.
        del options["check"]

    if options:
        record = project.subfolder("runs") / f"{run}.terms"
        files.write_record(record, options)
        held.callback(record.unlink)


def of_live_run(queue_folder: Path) -> dict[str, Any]:
    """Return the options that a run has announced, if one is under way."""
    for record in sorted(queue_folder.glob("runs/*.terms")):
        lock = record.with_suffix(".lock")
        if lock.exists() and is_locked(lock):
            return files.read_record(record, dict[str, Any]) or {}
    return {}


def landing_like_the_run(project: Project) -> Project:
    """Return the project set to land by pull request, if a run that is under way does so."""
    land = of_live_run(project.folder).get("land", "push")
    if land == "push" or "land" in project.config.overrides:
        return project
    return project.with_settings(land=land)


def as_claimed(project: Project, task: Task) -> Project:
    """Return the project with the options under which the task was claimed.

    The caller's own flags win over those.
    """
    options = kept_flags.terms_of(task)
    if task.claim and task.claim.terms:
        options |= task.claim.terms

    # A guessed target may be the checkout's branch, which the user may have left since.
    space = Workspace.of_worker(project, task)
    if space and space.marker.target and not project.settings.target:
        options.setdefault("target", space.marker.target)

    if not options:
        return project
    overrides = cast(Overrides, options) | project.config.overrides
    return project.with_settings(**overrides)
