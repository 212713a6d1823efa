"""What `setup` and checks leave running. It ends with its check or task, but a build daemon may serve the whole run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from agent_queue.core.checks.daemons import is_build_daemon
from agent_queue.service.project.context import Project
from agent_queue.system import files, ports, processes
from agent_queue.system.locks import is_locked, locked, try_lock


def _record(project: Project) -> Path:
    return project.folder / "daemons.job"


def variables(project: Project) -> dict[str, str]:
    """A command that has these in its environment passes them on to its daemons, by which they are found."""
    with locked(project.folder / "daemons.lock"):
        job = files.read_record(_record(project), processes.Job)
        if job is None:
            job = processes.Job.new()
            files.write_record(_record(project), job)
    return {job.tag: "1"}


@contextmanager
def ended_afterwards(project: Project, worktree_name: str) -> Iterator[processes.Job]:
    """Yield a job for the commands of one check or task. A server that outlived it would answer for the next."""
    for name in _left_by_a_kill(project, worktree_name):
        if left := files.read_record(name, processes.Job):
            left.end(_is_build_daemon)
        name.unlink(missing_ok=True)
    record = project.subfolder("daemons") / worktree_name
    job = processes.Job.new()
    job.started = time.time()
    files.write_record(record, job)
    try:
        yield job
    finally:
        job.end(_is_build_daemon)
        record.unlink(missing_ok=True)


def end_servers_on_shared_ports(job: processes.Job, first_own_port: int) -> list[int]:
    """End a slot's servers that hold a port which a check may want, since they would answer it. Return those ports."""
    taken: set[int] = set()

    def is_harmless(process: psutil.Process) -> bool:
        listening = {
            each.laddr.port
            for each in process.net_connections("tcp")
            if each.status == psutil.CONN_LISTEN
        }
        shared = listening - set(range(first_own_port, first_own_port + ports.WIDTH))
        if _is_build_daemon(process) or not shared:
            return True
        taken.update(shared)
        return False

    job.end(is_harmless)
    return sorted(taken)


def _is_build_daemon(process: psutil.Process) -> bool:
    return is_build_daemon(process.cmdline())


def _left_by_a_kill(project: Project, own_name: str) -> list[Path]:
    """Return the records of our own worktree, and of those that nobody is using."""
    records = project.subfolder("daemons").glob("[!.]*")
    return [
        each
        for each in records
        if each.name == own_name or not is_locked(project.worktrees.lock(each.name))
    ]


def end_if_idle(project: Project) -> None:
    if not _record(project).exists() or not (checks := try_lock(project.worktrees.lock("merge"))):
        return
    with checks, locked(project.folder / "daemons.lock"):
        if not any(map(is_locked, project.subfolder("runs").glob("run-*.lock"))):
            processes.end_recorded(_record(project))
