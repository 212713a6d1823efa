"""Whether a worktree's commands are confined, and on what terms."""

import os
import re
from functools import cache
from pathlib import Path

from agent_queue.core.confinement import allowances
from agent_queue.core.errors import QueueError
from agent_queue.git import local_tools
from agent_queue.git.worktree import Worktree
from agent_queue.sandbox import self_test
from agent_queue.service.confinement import dotfiles, hooks
from agent_queue.service.confinement.sandboxed_command import Confinement
from agent_queue.service.project import known_secrets
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.settings import FILE_NAME, Settings

_fault = cache(self_test.fault)
_POSTGRES_SOCKETS = ("/var/run/postgresql", "/tmp")


def is_in_force(project: Project, for_preset: bool) -> bool:
    """Raises `no_sandbox` where the settings insist on one that does not hold."""
    mode = project.settings.sandbox
    if mode == "off" or (mode == "auto" and not for_preset):
        return False
    fault = _fault()
    if fault and mode == "on":
        hint = f"use a machine where it does, or set `sandbox: auto` in {FILE_NAME}"
        raise QueueError("no_sandbox", f"The sandbox does not hold here: {fault}.", hint)
    if fault:
        fallback = "Agents get narrow permissions, and the check runs with all of your rights."
        project.notify_once(f"The sandbox does not hold here: {fault}. {fallback}")
    return fault is None


def prepare(project: Project, tree: Worktree, for_preset: bool) -> Confinement | None:
    """The terms for this worktree's commands. From now on they hold for its hooks too."""
    hooks.install(tree.git_dir)
    record = tree.git_dir / local_tools.SANDBOX_TERMS
    if not is_in_force(project, for_preset):
        if record.exists():  # what confined commands left there has passed no gate
            tree.remove_ignored(())
            record.unlink()
        return None
    terms = _terms(project, tree)
    files.write_record(record, terms)
    return terms


def _terms(project: Project, tree: Worktree) -> Confinement:
    allowed = allowances.parse(project.settings.sandbox_allow)
    # The queue's folder has the claims' tokens and the board's. The settings may have the database's password.
    hidden = [files.home(), *([project.root / FILE_NAME] if project.settings.store else [])]
    # A copied link leads to the original, so what is copied stays readable.
    copied = dotfiles.real(known_secrets.copies(project.root))
    hidden += [
        path
        for path in known_secrets.env_files(project.root)
        if os.path.realpath(path) not in copied
    ]
    linked = [path for path in copied if not Path(path).is_relative_to(project.root)]
    return Confinement(
        worktree=str(tree.path),
        guarded=tuple(
            map(
                str,
                (
                    project.root,
                    tree.common_dir,
                    files.home(),
                    project.worktrees.folder,
                    Path.home(),
                ),
            )
        ),
        hidden=tuple(map(str, hidden)),
        writable=(
            *(_expanded(project, entry) for entry in allowed.writable),
            *_database_sockets(project.settings),
        ),
        readable=tuple(_expanded(project, entry) for entry in allowed.readable),
        variables=(*allowed.variables, *project.settings.env),
        checkout=(str(project.root), str(project.repository.main.common_dir), *linked),
        settings=dotfiles.of_git(project.root),
    )


def _database_sockets(settings: Settings) -> list[str]:
    """Where the settings give each worktree a PostgreSQL database, its commands must reach the server."""
    if not re.search(
        "postgres|createdb|psql", " ".join([settings.services.up or "", *settings.env.values()])
    ):
        return []
    folders = [settings.env.get("PGHOST", ""), os.environ.get("PGHOST", ""), *_POSTGRES_SOCKETS]
    sockets = (
        path
        for folder in folders
        if folder.startswith("/")
        for path in Path(folder).glob(".s.PGSQL.*")
    )
    return [str(path) for path in sockets if path.is_socket()]


def _expanded(project: Project, entry: str) -> str:
    return os.path.join(project.root, os.path.expanduser(os.path.expandvars(entry)))
