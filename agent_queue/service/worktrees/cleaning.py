"""Removing the worktrees that nothing uses, and those that are in an earlier folder."""

import logging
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
from agent_queue.service.worktrees import abandoned_branches, landed_branches, saving, services
from agent_queue.system.locks import try_lock

log = logging.getLogger(__name__)

ABANDONED_SECONDS = 3600


def clean(project: Project, dry_run: bool) -> Json:
    """Remove idle worktrees and landed branches, and report what went and what was kept."""
    if not dry_run:
        services.stop_abandoned(project)

    removed = []
    kept = []
    freed = 0
    for space in Workspace.every(project.name, project.repository.main):
        with _reserved(project, space) as is_idle:
            why: str | None = "it is in use"
            if is_idle:
                why = _reason_to_keep(space.path, project.worktrees.folder)
            if why:
                kept.append({"worktree": str(space.path), "why": why})
                continue

            freed += _size(space.path)
            if not dry_run:
                _evict(project, space.path)
            removed.append(str(space.path))

    branches = list(landed_branches.find(project)) if dry_run else landed_branches.delete(project)
    return {
        "dry_run": dry_run,
        "worktrees": removed,
        "branches": branches,
        "kept": kept,
        "abandoned": abandoned_branches.find(project),
        "bytes": freed,
    }


def gather(project: Project) -> None:
    """Remove the idle worktrees that are outside the folder in which we now make them.

    One that is in use goes when its work is over.
    """
    services.stop_abandoned(project)
    for space in Workspace.every(project.name, project.repository.main):
        if space.path.parent == project.worktrees.folder:
            continue
        with _reserved(project, space) as is_idle:
            if is_idle:
                log.info("Removing %s, which is in an earlier folder of worktrees", space.path)
                _evict(project, space.path)


def sweep(project: Project) -> None:
    """Remove the workers' worktrees that nobody has come back to."""
    queue = project.store.read()
    for space in Workspace.every(project.name, project.repository.main):
        if not space.task_id or space.kind != "worker" or space.path.name.startswith(KEPT_PREFIX):
            continue
        task = queue.find(space.task_id)
        if task is None:
            continue
        latest = Workspace.of(project, task)
        if task.status not in FINISHED and latest and latest.path == space.path:
            continue

        with suppress(QueueError, OSError):  # Another process is sweeping too.
            tree = Worktree(space.path)
            idle_seconds = time.time() - max(task.updated_at, tree.last_edit(tree.uncommitted()))
            if idle_seconds > ABANDONED_SECONDS and saving.remove(project, space.path):
                log.info("Removed a worktree of task %d, idle for %d s", task.id, idle_seconds)


def _evict(project: Project, path: Path) -> None:
    """Remove the worktree, or set it aside whole if git cannot hold its work."""
    with suppress(QueueError):
        if not path.name.startswith(KEPT_PREFIX) and saving.remove(project, path):
            return

    kept = saving.set_aside(project, path)
    project.notify(f"{path} holds work that no branch can, and is now {kept}")
    with suppress(OSError):
        path.parent.rmdir()


@contextmanager
def _reserved(project: Project, space: Workspace) -> Iterator[bool]:
    """Yield whether nothing uses the worktree. If so, nothing can start to until the block ends."""
    if space.path.name.startswith(KEPT_PREFIX):
        yield True
    elif space.kind == "worker":
        yield not any(space.belongs_to(task.claim) for task in project.store.read().active())
    else:
        slot_name = space.path.name.partition(".")[0]
        lock = try_lock(project.worktrees.lock(slot_name))
        with lock or nullcontext():
            yield lock is not None


def _reason_to_keep(path: Path, worktree_folder: Path) -> str | None:
    """Return why an idle worktree must stay, or None if it can be removed."""
    space = Workspace.at(path)  # The marker is read again, now that nothing can change it.
    if space is None or path.parent != worktree_folder:
        return None  # It must go, and its work goes to a branch first.

    if path.name.startswith(KEPT_PREFIX):
        return "it was set aside with work that no branch holds"
    if space.may_hold_work and Worktree(path).nested_work():
        return "it has work in an inner repository"
    if saving.has_new_edits(space):
        return "it has edits that no branch holds yet"
    return None


def _size(path: Path) -> int:
    """Return the bytes in all files below this folder, without following links."""
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
