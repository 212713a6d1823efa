"""Removing the worktrees that nothing uses, and bringing home those that are in another folder."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import FINISHED
from agent_queue.core.views import Json
from agent_queue.git.repository import KEPT_PREFIX
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.worktrees import landed_branches, saving, services
from agent_queue.system.locks import try_lock

ABANDONED_SECONDS = 3600


def clean(project: Project, dry_run: bool) -> Json:
    removed, kept, freed = [], [], 0
    if not dry_run:
        services.stop_abandoned(project)
    for space in Workspace.every(project):
        with _reserved(project, space) as is_idle:
            why = _reason_to_keep(project, space.path) if is_idle else "it is in use"
            if why:
                kept.append({"worktree": str(space.path), "why": why})
                continue
            freed += _size(space.path)
            if not dry_run:
                _evict(project, space.path)
            removed.append(str(space.path))
    branches = landed_branches.find(project) if dry_run else landed_branches.delete(project)
    return {
        "dry_run": dry_run,
        "worktrees": removed,
        "branches": list(branches),
        "kept": kept,
        "bytes": freed,
    }


def gather(project: Project) -> None:
    """Empty the folder that worktrees were made in before. One that is in use goes when its work is over."""
    services.stop_abandoned(project)
    for space in Workspace.every(project):
        if space.path.parent != project.worktrees.folder:
            with _reserved(project, space) as is_idle:
                if is_idle:
                    _evict(project, space.path)


def sweep(project: Project) -> None:
    """Remove the workers' worktrees that nobody has come back to."""
    queue = project.store.read()
    for space in Workspace.every(project):
        task = queue.find(space.task_id) if space.task_id and space.kind == "worker" else None
        if task is None or space.path.name.startswith(KEPT_PREFIX):
            continue
        latest = Workspace.of(project, task)
        if task.status not in FINISHED and latest and latest.path == space.path:
            continue
        with suppress(QueueError, OSError):  # another process is sweeping too
            tree = Worktree(space.path)
            if (
                time.time() - max(task.updated_at, tree.last_edit(tree.uncommitted()))
                > ABANDONED_SECONDS
            ):
                saving.remove(project, space.path)


def _evict(project: Project, path: Path) -> None:
    with suppress(QueueError):
        if not path.name.startswith(KEPT_PREFIX) and saving.remove(project, path):
            return
    project.notify(
        f"{path} holds work that no branch can, and is now {saving.set_aside(project, path)}"
    )
    with suppress(OSError):
        path.parent.rmdir()


@contextmanager
def _reserved(project: Project, space: Workspace) -> Iterator[bool]:
    """Whether nothing uses the worktree. If so, nothing can start to until the block ends."""
    if space.path.name.startswith(KEPT_PREFIX):
        yield True
    elif space.kind == "worker":
        yield not any(space.belongs_to(task.claim) for task in project.store.read().active())
    else:
        lock = try_lock(project.worktrees.lock(space.path.name.partition(".")[0]))
        with lock or nullcontext():
            yield lock is not None


def _reason_to_keep(project: Project, path: Path) -> str | None:
    space = Workspace.at(path)  # again, now that nothing can change it
    if (
        space is None or path.parent != project.worktrees.folder
    ):  # it must go, and its work goes to a branch first
        return None
    if path.name.startswith(KEPT_PREFIX):
        return "it was set aside with work that no branch holds"
    if space.may_hold_work and Worktree(path).nested_work():
        return "it has work in an inner repository"
    return "it has edits that no branch holds yet" if saving.has_new_edits(space) else None


def _size(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
