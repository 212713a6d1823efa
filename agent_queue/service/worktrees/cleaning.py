"""Removing the worktrees that nothing uses, and bringing home those that are in another folder."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.model import FINISHED
from agent_queue.core.queue import Queue
from agent_queue.core.views import Json
from agent_queue.git import discovery
from agent_queue.git.marker import read_marker
from agent_queue.git.repository import KEPT_PREFIX
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import landed_branches, saving
from agent_queue.service.worktrees.saving import remove
from agent_queue.system.locks import try_lock


def clean(project: Project, dry_run: bool) -> Json:
    removed, kept, freed = [], [], 0
    for path in _our_worktrees(project):
        with _reserved(project, path) as is_idle:
            why = _reason_to_keep(project, path) if is_idle else "it is in use"
            if why:
                kept.append({"worktree": str(path), "why": why})
                continue
            freed += _size(path)
            if not dry_run:
                _evict(project, path)
            removed.append(str(path))
    branches = landed_branches.landed_branches(project) if dry_run else landed_branches.delete_branches(project)
    return {"dry_run": dry_run, "worktrees": removed, "branches": list(branches), "kept": kept, "bytes": freed}


def gather(project: Project) -> None:
    """Empty the folder that worktrees were made in before. One that is in use goes when its work is over."""
    for path in _our_worktrees(project):
        if path.parent == project.worktree_folder:
            continue
        with _reserved(project, path) as is_idle:
            if is_idle:
                _evict(project, path)


def _evict(project: Project, path: Path) -> None:
    with suppress(QueueError):
        if not path.name.startswith(KEPT_PREFIX) and saving.remove(project, path):
            return
    kept = project.repository.set_aside(path, project.worktree_path(path.name).parent)
    project.notify(f"{path} holds work that no branch can, and is now {kept}")
    with suppress(OSError):
        path.parent.rmdir()


def _our_worktrees(project: Project) -> list[Path]:
    tops = [checkout.top for checkout in discovery.linked_checkouts(project.repository.main.common_dir)]
    markers = {top: read_marker(top) for top in tops}
    return [top for top, marker in markers.items() if marker and marker.project == project.name]


@contextmanager
def _reserved(project: Project, path: Path) -> Iterator[bool]:
    """Whether nothing uses the worktree. If so, nothing can start to until the block ends."""
    name = path.name.partition(".")[0]
    if name.startswith(("task-", KEPT_PREFIX)):
        yield not _is_claimed(project.store.read(), path)
        return
    lock = try_lock(project.worktree_lock(name))
    if lock is None:
        yield False
        return
    with lock:
        yield True


def _is_claimed(queue: Queue, path: Path) -> bool:
    marker = read_marker(path)
    return marker is not None and marker.token in {task.claim.token for task in queue.active() if task.claim}


def _reason_to_keep(project: Project, path: Path) -> str | None:
    if path.parent != project.worktree_folder:  # it must go, and its work goes to a branch first
        return None
    if path.name.startswith(KEPT_PREFIX):
        return "it was set aside with work that no branch holds"
    marker = read_marker(path)
    if marker and marker.task and marker.ready and Worktree(path).nested_work():
        return "it has work in an inner repository"
    return "it has edits that no branch holds yet" if saving.has_new_edits(path) else None


def _size(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


ABANDONED_SECONDS = 3600


def sweep(project: Project) -> None:
    """Remove the worktrees that nobody has come back to."""
    queue = project.store.read()
    for path in project.worktree_folder.glob("task-*"):
        with suppress(QueueError, OSError):  # another process is sweeping too
            marker = read_marker(path)
            task = queue.find(marker.task) if marker and marker.task and marker.project == project.name else None
            if task is None or (task.status not in FINISHED and project.root / str(task.worktree) == path):
                continue
            tree = Worktree(path)
            if time.time() - max(task.updated_at, tree.last_edit(tree.uncommitted())) > ABANDONED_SECONDS:
                remove(project, path)
