"""The setting `services`: a database or the like for each task and each check.

They are taken down afterwards, even if our process was killed.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.git.worktree import Worktree
from agent_queue.service.processes import logs
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system import files
from agent_queue.system.locks import try_lock

SETUP_FAILED = "setup_failed"


class Running(Struct):
    """Records what it takes to stop a worktree's services, so that any process can do it."""

    down: str
    worktree: str
    variables: dict[str, str]
    is_confined: bool


@contextmanager
def running(shell: Shell, env: dict[str, str], log: Path | None = None) -> Iterator[None]:
    """Keep the worktree's services up during the block. Raise `setup_failed` if they fail to."""
    project = shell.project
    name = shell.tree.path.name
    commands = project.settings.services
    record = project.folder / "services" / name

    _stop(project, record)  # A killed process may have left them up.
    if commands.down:
        project.subfolder("services")
        state = Running(commands.down, str(shell.tree.path), shell.variables, shell.route.confined)
        files.write_record(record, state, durable=True)

    try:
        if commands.up:
            log = log or logs.new_path(project, f"services-{name}")
            if not shell.run(commands.up, env, None, log):
                message = f"`services.up` failed: {logs.last_words(log)}"
                raise QueueError(SETUP_FAILED, message, f"cat {log}")
        yield
    finally:
        _stop(project, record)


def stop_abandoned(project: Project) -> None:
    """Take down what a killed process left up, in the worktrees that nobody is using."""
    for record in project.folder.glob("services/[!.]*"):
        if lock := try_lock(project.worktrees.lock(record.name)):
            with lock, suppress(QueueError, OSError):  # The worktree's next user tries again.
                _stop(project, record)


def _stop(project: Project, record: Path) -> None:
    """Run the `down` command in this record, if there is one, and delete the record.

    It gets a shell of its own, because it must also run when the task or check was cancelled.
    """
    services = files.read_record(record, Running)
    if services is None:
        return

    worktree = Path(services.worktree)
    if worktree.is_dir():
        route = Route(project.destination.target, confined=services.is_confined)
        shell = Shell(project, Worktree(worktree), route, services.variables)
        log = logs.new_path(project, f"services-down-{record.name}")
        env = shell.isolation.environment("", own_python=True)
        if not shell.run(services.down, env, None, log):
            project.notify_once(f"`services.down` failed: {logs.last_words(log)}")
    record.unlink()
