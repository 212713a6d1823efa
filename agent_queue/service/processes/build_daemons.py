"""The processes that `setup` and checks leave running.

They end with their check or task, except that a build daemon may serve the whole run.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from agent_queue.core.checks.daemons import is_build_daemon
from agent_queue.service.project.context import Project
from agent_queue.system import files, ports, processes
from agent_queue.system.locks import is_locked, locked, try_lock

log = logging.getLogger(__name__)

_RECORD = "daemons.job"
_LOCK = "daemons.lock"


def variables(project: Project) -> dict[str, str]:
    """Return the variables that a command passes on to its daemons, by which we find them later."""
    record = project.folder / _RECORD
    with locked(project.folder / _LOCK):
        job = files.read_record(record, processes.Job)
        if job is None:
            job = processes.Job.new()
            files.write_record(record, job)
    return {job.tag: "1"}


@contextmanager
def ended_afterwards(project: Project, worktree_name: str) -> Iterator[processes.Job]:
    """Yield a job for the commands of one check or task, and end what they leave running.

    A server that outlived its check would answer for the next one. Build daemons are spared.
    """
    for stale in _left_by_a_kill(project, worktree_name):
        if left := files.read_record(stale, processes.Job):
            left.end(_is_build_daemon)
        stale.unlink(missing_ok=True)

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
    """End a slot's servers that listen outside its own ports, and return the ports that they held.

    A check may want such a port, and would be answered by the slot's server.
    """
    own_ports = set(range(first_own_port, first_own_port + ports.WIDTH))
    taken: set[int] = set()

    def is_harmless(process: psutil.Process) -> bool:
        shared = _listening_ports(process) - own_ports
        if _is_build_daemon(process) or not shared:
            return True
        taken.update(shared)
        return False

    job.end(is_harmless)
    if taken:
        log.info("Ended a slot's servers on ports that a check may want: %s", sorted(taken))
    return sorted(taken)


def _listening_ports(process: psutil.Process) -> set[int]:
    connections = process.net_connections("tcp")
    return {each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN}


def _is_build_daemon(process: psutil.Process) -> bool:
    return is_build_daemon(process.cmdline())


def _left_by_a_kill(project: Project, own_name: str) -> list[Path]:
    """Return the job records of our own worktree, and of those that nobody is using."""
    records = project.subfolder("daemons").glob("[!.]*")
    return [
        each
        for each in records
        if each.name == own_name or not is_locked(project.worktrees.lock(each.name))
    ]


def end_if_idle(project: Project) -> None:
    """End the build daemons, unless a merge's check or a run may still be using them."""
    record = project.folder / _RECORD
    if not record.exists():
        return
    merge_lock = try_lock(project.worktrees.lock("merge"))
    if not merge_lock:
        return

    with merge_lock, locked(project.folder / _LOCK):
        run_locks = project.subfolder("runs").glob("run-*.lock")
        if not any(map(is_locked, run_locks)):
            processes.end_recorded(record)
