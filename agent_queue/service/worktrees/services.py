"""The setting `services`: a database or the like for each task and each check, taken down even after a kill."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.text import line_end
from agent_queue.git.worktree import Worktree
from agent_queue.service.processes import logs
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system import files
from agent_queue.system.locks import try_lock

SETUP_FAILED = "setup_failed"


class Running(Struct):
    """What it takes to stop them."""

    down: str
    worktree: str
    variables: dict[str, str]
    is_confined: bool


@contextmanager
def running(shell: Shell, env: dict[str, str], log: Path | None = None) -> Iterator[None]:
    """Raises `setup_failed`."""
    project, name = shell.project, shell.tree.path.name
    up, down = project.settings.services.up, project.settings.services.down
    record = project.folder / "services" / name
    _stop(project, record)
    if down:
        project.subfolder("services")
        files.write_record(
            record, Running(down, str(shell.tree.path), shell.variables, shell.route.confined), True
        )
    try:
        if up:
            log = log or logs.new_path(project, f"services-{name}")
            if not shell.run(up, env, None, log):
                raise QueueError(
                    SETUP_FAILED,
                    f"`services.up` failed: {line_end(logs.tail(log), 300)}",
                    f"cat {log}",
                )
        yield
    finally:
        _stop(project, record)


def stop_abandoned(project: Project) -> None:
    """Take down what a killed process left up, in the worktrees that nobody is using."""
    for record in project.folder.glob("services/[!.]*"):
        if lock := try_lock(project.worktrees.lock(record.name)):
            with lock, suppress(QueueError, OSError):  # the worktree's next user tries again
                _stop(project, record)


def _stop(project: Project, record: Path) -> None:
    """With a shell of its own, because it must also run when the task or the check has been cancelled."""
    services = files.read_record(record, Running)
    if services is None:
        return
    if Path(services.worktree).is_dir():
        route = Route(project.destination.target, confined=services.is_confined)
        shell = Shell(project, Worktree(Path(services.worktree)), route, services.variables)
        log = logs.new_path(project, f"services-down-{record.name}")
        if not shell.run(
            services.down, shell.isolation.environment("", own_python=True), None, log
        ):
            project.notify_once(f"`services.down` failed: {line_end(logs.tail(log), 300)}")
    record.unlink()
