"""Runs a package manager to make a lock file again, in the way that `setup` is run."""

import posixpath
from collections.abc import Sequence

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.conflicts.lock_files import Tool
from agent_queue.core.model.check import in_folder
from agent_queue.core.model.landing import Route
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.processes import build_daemons, logs
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees.isolation import NO_HOOK_INSTALLS
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system.locks import locked

WORKTREE = "lock"


class NotLocked(Exception):
    """The lock file could not be made again, for the reason given."""


def run(
    project: Project,
    route: Route,
    commits: Sequence[str],
    path: str,
    tool: Tool,
    cancelled: IsCancelled,
) -> str:
    """Return the lock file that the tool makes of the first commit on which it succeeds.

    It runs in a worktree that serves nothing else, so whatever else it writes goes nowhere.
    """
    log = logs.new_path(project, "lock-file")
    script = in_folder(posixpath.dirname(path), tool.command)
    marker = Marker(project.name)
    place = project.worktrees.path(WORKTREE)

    with locked(project.worktrees.lock(WORKTREE)):
        for commit in commits:
            tree = Worktree(project.repository.ensure_worktree(place, commit, marker))
            tree.reset(commit)
            tree.remove_ignored(())

            shell = Shell(project, tree, route, cancelled=cancelled)
            provisioner = Provisioner(shell, commit)
            provisioner.fill()
            env = provisioner.environment() | NO_HOOK_INSTALLS
            with build_daemons.ended_afterwards(project, WORKTREE) as shell.daemons:
                ending = shell.ending_of(script, env, project.settings.setup_lane, log)
            if ending.timed_out:
                break  # Another start would keep the whole train waiting as long again.

            made = tree.path / path
            # A link could lead us to a file that the sandbox hides from the tool.
            if ending.succeeded and made.is_file() and made.resolve() == tree.path.resolve() / path:
                return made.read_bytes().decode(errors="surrogateescape")
    raise NotLocked(f"its tool failed: {logs.last_words(log)}")
