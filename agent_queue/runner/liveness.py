"""Which runs are alive on this machine, and clearing up after those that are not."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

from agent_queue.core.queue import Queue
from agent_queue.core.runs import run_claims
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.system import processes
from agent_queue.system.locks import is_locked, locked

log = logging.getLogger(__name__)


def job_record(project: Project, run: str, part: object) -> Path:
    """Return the file that names the processes of one part of a run, such as a slot."""
    return project.subfolder("runs") / f"{run}.{part}.job"


def announce(project: Project, held: ExitStack) -> str:
    """Return a new name for this run, which counts as alive until `held` is closed or we die."""
    run = f"run-{os.urandom(6).hex()}"
    folder = project.subfolder("runs")
    with locked(folder / "recovery.lock"):
        held.enter_context(locked(folder / f"{run}.lock"))
    held.callback((folder / f"{run}.lock").unlink)  # nobody locks this name again
    processes.become_job(job_record(project, run, "all"))
    held.callback(job_record(project, run, "all").unlink)
    return run


def recover(project: Project) -> None:
    """End the orphans of killed runs, then return their tasks without waiting out a lease."""
    folder = project.subfolder("runs")

    def is_alive(run: str) -> bool:
        return (folder / f"{run}.lock").exists()

    def release(queue: Queue) -> None:
        for task in run_claims.abandoned(queue, project.clone, is_alive):
            lifecycle.release(queue, task.id, Caller(agent=task.agent), "its run was killed")

    with locked(folder / "recovery.lock"):
        for lock in folder.glob("run-*.lock"):
            if not is_locked(lock):
                log.info("Clearing up after %s, which was killed", lock.stem)
                for record in folder.glob(f"{lock.stem}.*.job"):
                    processes.end_recorded(record)
                lock.with_suffix(".terms").unlink(missing_ok=True)
                lock.unlink(missing_ok=True)
    if run_claims.abandoned(project.store.read(), project.clone, is_alive):
        transaction.decide(project, release)
