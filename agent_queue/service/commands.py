"""Running the project's check and set-up commands."""

import shlex
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.values import one_line
from agent_queue.git.worktree import Worktree
from agent_queue.lanes import running
from agent_queue.lanes.line import Lanes
from agent_queue.service import logs
from agent_queue.service.project import Project
from agent_queue.system import environment


def command_environment(project: Project, **extra: str) -> dict[str, str]:
    return environment.for_user_command(AGENT_QUEUE_ROOT=str(project.root), **extra)


def run(project: Project, command: str, lane: str | None, cwd: Path, log: Path, **variables: str) -> bool:
    env, timeout = command_environment(project, **variables), project.settings.check_timeout
    if lane:
        with Lanes().turn(lane, command) as turn:
            return running.to_log(command, cwd, env, log, timeout, turn).succeeded
    return running.to_log(command, cwd, env, log, timeout).succeeded


def furnish(project: Project, tree: Worktree, **variables: str) -> list[str]:
    """Give a fresh worktree what git does not. Returns the files that were copied."""
    settings = project.settings
    copied = tree.copy_included(project.root)
    tree.update_submodules(settings.check_timeout)
    if not settings.setup:
        return copied
    log = logs.new_path(project, f"setup-{tree.path.name}")
    if not run(project, settings.setup, settings.setup_lane, tree.path, log, **variables):
        message = f"The setup command failed: {one_line(logs.tail(log)[-300:], 300)}"
        raise QueueError("setup_failed", message, f"cat {log}")
    return copied


def check_for_agents(project: Project) -> str | None:
    """The check as an agent should type it. Their permission rules do not see through variables."""
    check, lane = project.route.check, project.settings.check_lane
    check = check and check.replace("$AGENT_QUEUE_ROOT", str(project.root))
    return shlex.join([environment.program("tq"), "-q", lane, "sh", "-c", check]) if check and lane else check
