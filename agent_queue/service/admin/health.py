"""What has stopped on this machine, and the remedy. It is cheap enough for `status`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agent_queue.core.queue import Queue
from agent_queue.core.runs import retry_policy
from agent_queue.core.text import listing
from agent_queue.core.views.stalls import Runs
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.system.locks import is_locked


def troubles(project: Project, queue: Queue) -> Iterator[tuple[str, str]]:
    """Yield a problem and its fix for each task, process, checkout or worktree that is stuck."""
    for (reason, hint), task_ids in retry_policy.stalled(queue).items():
        why = reason.rstrip(".")
        yield f"Task {listing(task_ids)} waits, through no fault of its own: {why}.", hint
    yield from machine_troubles(project)


def machine_troubles(project: Project) -> Iterator[tuple[str, str]]:
    """Yield a problem and its fix for each process, checkout or worktree that is stuck here."""
    if not project.main:
        return

    for process in (detached_processes.MERGE_WORKER, detached_processes.LEASE_RENEWER):
        if failure := process.failure(project):
            yield failure.message, failure.hint

    is_update_due = (project.folder / "checkout-due.json").exists()
    if is_update_due and not is_locked(project.checkout_lock):
        yield "Your checkout could not be brought up to date.", "agent-queue doctor"

    for path in sorted(project.worktrees.folder.glob("kept-*")):
        fix = f"take what you need, then: git worktree remove -f {path}"
        yield f"{path} holds work that git could not save.", fix


def live_runs(queue_folder: Path, clone: str) -> Runs:
    """Return the runs that are under way in this clone, which are those whose lock is held."""
    locks = queue_folder.glob("runs/run-*.lock")
    return Runs(clone, sorted(lock.stem for lock in locks if is_locked(lock)))


def killed_runs(queue_folder: Path) -> dict[str, float]:
    """Return when each run was last alive that has left its lock behind."""
    found = {}
    for lock in queue_folder.glob("runs/run-*.lock"):
        with suppress(FileNotFoundError):
            if not is_locked(lock):
                found[lock.stem] = lock.stat().st_mtime
    return found
