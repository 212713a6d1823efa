"""Running the project's check and set-up commands."""

from contextlib import closing
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.values import format_duration, one_line
from agent_queue.git.worktree import Worktree
from agent_queue.service import logs
from agent_queue.service.project import Project
from agent_queue.system import environment, processes


def command_environment(project: Project, **extra: str) -> dict[str, str]:
    return environment.for_user_command(AGENT_QUEUE_ROOT=str(project.root), **extra)


def run(project: Project, command: str, cwd: Path, log: Path, **variables: str) -> bool:
    timeout = project.settings.check_timeout
    with closing(processes.CappedLog(log)) as output:
        env = command_environment(project, **variables)
        ending = processes.run_logged(["sh", "-c", command], cwd, env, output.write, timeout, spare_daemons=True)
        if ending.timed_out:
            output.write(f"\n[timed out after {format_duration(timeout)}]\n".encode())
    return ending.code == 0 and not ending.timed_out


def furnish(project: Project, tree: Worktree, **variables: str) -> list[str]:
    """Give a fresh worktree what git does not. Returns the files that must stay out of commits."""
    copied = tree.copy_included(project.root)
    tree.update_submodules(project.settings.check_timeout)
    if not (setup := project.settings.setup):
        return copied
    log = logs.new_path(project, f"setup-{tree.path.name}")
    if not run(project, setup, tree.path, log, **variables):
        raise QueueError(
            "setup_failed", f"The setup command failed: {one_line(logs.tail(log)[-300:], 300)}", f"cat {log}"
        )
    return copied + tree.untracked()


def check_for_agents(project: Project) -> str | None:
    """The check as an agent should type it. Their permission rules do not see through variables."""
    check = project.route.check
    return check and check.replace("$AGENT_QUEUE_ROOT", str(project.root))
