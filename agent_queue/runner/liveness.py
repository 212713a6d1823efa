"""Which runs are alive on this machine, and clearing up after those that are not."""

import logging
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from agent_queue.core.runs import run_claims
from agent_queue.service import transaction
from agent_queue.service.admin import health
from agent_queue.service.project.context import Project
from agent_queue.system import processes
from agent_queue.system.locks import locked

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


def note_life(project: Project, run: str) -> None:
    """Stamp the run's lock with the time, which tells when it was last alive if it is killed."""
    with suppress(FileNotFoundError):
        os.utime(project.folder / "runs" / f"{run}.lock")


def recover(project: Project) -> None:
    """End the orphans of killed runs, then return their tasks without waiting out a lease."""
    folder = project.subfolder("runs")

    def is_alive(run: str) -> bool:
        return (folder / f"{run}.lock").exists()

    with locked(folder / "recovery.lock"):
        killed = health.killed_runs(project.folder)
        for run in killed:
            log.info("Clearing up after %s, which was killed", run)
            for record in folder.glob(f"{run}.*.job"):
                processes.end_recorded(record)
            (folder / f"{run}.terms").unlink(missing_ok=True)
            (folder / f"{run}.lock").unlink(missing_ok=True)
    if killed or run_claims.abandoned(project.store.read(), project.clone, is_alive):
        transaction.decide(project, run_claims.release_abandoned, project.clone, is_alive, killed)
