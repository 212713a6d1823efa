"""Deciding whether a worktree's commands run in the sandbox, and under which policy."""

import os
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
_POSTGRES_WORDS = ("postgres", "createdb", "psql")


def is_in_force(project: Project, for_preset: bool) -> bool:
    """Return whether the sandbox is both wanted and working on this machine.

    Under `sandbox: auto` it is wanted only `for_preset`, that is, for a built-in agent's work.
    Raise `no_sandbox` if the settings insist on a sandbox that does not hold.
    """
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
    """Return the sandbox policy for this worktree's commands, or None if they need none.

    The policy is also stored, so that from now on it holds for the worktree's hooks too.
    """
    hooks.install(tree.git_dir)
    record = tree.git_dir / local_tools.SANDBOX_TERMS
    if not is_in_force(project, for_preset):
        if record.exists():  # What sandboxed commands left there has passed no gate.
            tree.remove_ignored(())
            record.unlink()
        return None

    policy = _policy(project, tree)
    files.write_record(record, policy)
    return policy


def _policy(project: Project, tree: Worktree) -> Confinement:
    """Work out what the sandbox hides from this worktree's commands, and what it allows them."""
    settings = project.settings
    root = project.root
    allowed = allowances.parse(settings.sandbox_allow)

    hidden = [files.home()]  # The queue's folder has the claims' tokens and the board's.
    if settings.store:  # The settings may have the database's password.
        hidden.append(root / FILE_NAME)

    # A copied link leads to the original, so what is copied stays readable.
    copied = dotfiles.real(known_secrets.copies(root))
    linked = [path for path in copied if not Path(path).is_relative_to(root)]
    for path in known_secrets.env_files(root):
        if os.path.realpath(path) not in copied:
            hidden.append(path)

    guarded = (root, tree.common_dir, files.home(), project.worktrees.folder, Path.home())
    writable = [_expanded(root, entry) for entry in allowed.writable]
    return Confinement(
        worktree=str(tree.path),
        guarded=tuple(map(str, guarded)),
        hidden=tuple(map(str, hidden)),
        writable=(*writable, *_database_sockets(settings)),
        readable=tuple(_expanded(root, entry) for entry in allowed.readable),
        variables=(*allowed.variables, *settings.env),
        checkout=(str(root), str(project.repository.main.common_dir), *linked),
        settings=dotfiles.of_git(root),
    )


def _database_sockets(settings: Settings) -> list[str]:
    """Return the local PostgreSQL sockets, if the settings give each worktree a database there."""
    configured = " ".join([settings.services.up or "", *settings.env.values()])
    if not any(word in configured for word in _POSTGRES_WORDS):
        return []

    folders = [settings.env.get("PGHOST", ""), os.environ.get("PGHOST", ""), *_POSTGRES_SOCKETS]
    sockets = []
    for folder in folders:
        if folder.startswith("/"):
            sockets += [str(path) for path in Path(folder).glob(".s.PGSQL.*") if path.is_socket()]
    return sockets


def _expanded(root: Path, entry: str) -> str:
    """Return an entry of `sandbox_allow` as an absolute path, with `~` and variables filled in."""
    return os.path.join(root, os.path.expanduser(os.path.expandvars(entry)))
