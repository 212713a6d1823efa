"""What checks and slots' setups leave running, such as a build daemon. It may serve until nothing of ours runs."""

from pathlib import Path

from agent_queue.service.project.context import Project
from agent_queue.system import files, processes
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


def end_if_idle(project: Project) -> None:
    if not _record(project).exists() or not (checks := try_lock(project.worktrees.lock("merge"))):
        return
    with checks, locked(project.folder / "daemons.lock"):
        if not any(map(is_locked, project.subfolder("runs").glob("run-*.lock"))):
            processes.end_recorded(_record(project))
