"""A worker who claims a task during a run keeps to that run's --target, --no-push, --land, --check and --review."""

from contextlib import ExitStack
from typing import Any, cast

from agent_queue.core.model.task import Task
from agent_queue.core.runs import kept_flags
from agent_queue.service.project.configuration import Overrides
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.system import files
from agent_queue.system.locks import is_locked
from agent_queue.system.settings import NONE


def announce(project: Project, run: str, flags: Overrides, held: ExitStack) -> None:
    terms = {
        name: value
        for name, value in flags.items()
        if name in ("target", "remote", "land", "check", "review")
    }
    if terms.get("check") == NONE:  # nobody else's work lands untested for it
        del terms["check"]
    if terms:
        record = project.subfolder("runs") / f"{run}.terms"
        files.write_record(record, terms)
        held.callback(record.unlink)


def of_live_run(project: Project) -> dict[str, Any]:
    for record in sorted(project.folder.glob("runs/*.terms")):
        lock = record.with_suffix(".lock")
        if lock.exists() and is_locked(lock):
            return files.read_record(record, dict[str, Any]) or {}
    return {}


def as_claimed(project: Project, task: Task) -> Project:
    """The caller's own flags come first. A guessed target may be the checkout's branch, which the user may leave."""
    terms = kept_flags.terms_of(task)
    if task.claim and task.claim.terms:
        terms |= task.claim.terms
    space = Workspace.of_worker(project, task)
    if space and space.marker.target and not project.settings.target:
        terms.setdefault("target", space.marker.target)
    return (
        project.with_settings(**cast(Overrides, terms) | project.config.overrides)
        if terms
        else project
    )
