"""The environment of a command in one of our worktrees. It leads to that worktree, never to the user's checkout."""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from agent_queue.core.checks.variables import expanded, workspace_name
from agent_queue.git import discovery
from agent_queue.git.marker import read_marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.system import borrowed_python, environment

VENV = ".venv"
_IMPORT_PATHS = ("PYTHONPATH", "NODE_PATH", "CLASSPATH", "PERL5LIB", "RUBYLIB", "GOWORK")
_LEFT_ALONE = ("HOME", "OLDPWD", "VIRTUAL_ENV", "CONDA_PREFIX", "TMPDIR", "_")
# These name a place outside the worktree that an install or a build would overwrite.
_DROPPED = (
    "UV_PROJECT_ENVIRONMENT",
    "UV_PROJECT",
    "UV_SYSTEM_PYTHON",
    "PIP_TARGET",
    "PIP_PREFIX",
    "PIP_USER",
)
# Hook managers would rewrite the scripts that were copied from the checkout, where the user's hooks are installed.
NO_HOOK_INSTALLS = {
    "HUSKY": "0",
    "HUSKY_SKIP_INSTALL": "1",
    "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1",
    "LEFTHOOK": "0",
}


class Isolation:
    def __init__(
        self, project: Project, tree: Worktree, variables: dict[str, str], hidden: Collection[str]
    ) -> None:
        self.project = project
        self.tree = tree
        others = [
            each.top for each in discovery.linked_checkouts(project.repository.main.common_dir)
        ]
        self._checkouts = sorted(
            {project.root, *others} - {tree.path}, key=lambda top: len(top.parts), reverse=True
        )
        self._stand_in: Path | None = None
        self._lent_from: str | None = None
        given = environment.for_user_command(
            hidden, AGENT_QUEUE_ROOT=str(project.root), **variables
        )
        self._env = {
            name: self._redirected(name, value)
            for name, value in given.items()
            if name not in _DROPPED
        }
        self._env |= {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}
        self._env["AGENT_QUEUE_WORKSPACE"] = workspace_name(
            tree.path.name, project.host, str(project.folder)
        )
        for name, value in project.settings.env.items():  # each may use those above it
            self._env[name] = expanded(value, self._env)
        if "CARGO_TARGET_DIR" in self._env or (tree.path / "Cargo.toml").exists():
            self._env["CARGO_TARGET_DIR"] = str(tree.path / "target")

    def _redirected(self, name: str, value: str) -> str:
        if name in _LEFT_ALONE or name.startswith("AGENT_QUEUE_") or "/" not in value:
            return value
        entries = [self._moved(name, entry) for entry in value.split(os.pathsep)]
        return os.pathsep.join(entry for entry in entries if entry is not None)

    def _moved(self, name: str, entry: str) -> str | None:
        """None for what another of our worktrees was given, and passed on to the process that started us."""
        if not entry.startswith("/"):
            return entry
        path = Path(os.path.realpath(entry))
        around = {path, *path.parents}
        if self.project.repository.main.common_dir / "worktrees" in around:
            return None
        top = next((top for top in self._checkouts if top in around), None)
        if top is None or "site-packages" in path.parts:
            return entry
        moved = self.tree.path / path.relative_to(top)
        if borrowed_python.is_environment(path.parent) and not read_marker(top):
            return entry
        # A path that git ignores, such as a downloaded compiler, is only there.
        is_code = name in _IMPORT_PATHS or "node_modules" in path.parts or read_marker(top)
        return str(moved) if is_code or moved.exists() else entry

    def lend_python(self, commands: str, folder: str, guessed: bool, version: str) -> None:
        """Put a stand-in in front of the Python that these commands would use."""
        outside = {name: self._without_worktree(value) for name, value in self._env.items()}
        python = self._users_python(commands, folder, guessed, outside.get("PATH"))
        lender = borrowed_python.describe(python, self.tree.path, outside) if python else None
        private = self.tree.git_dir / "agent-queue-python"
        hook = borrowed_python.write_hook(private / "hook", self.tree.path, self._checkouts, lender)
        self._env["PYTHONPATH"] = os.pathsep.join(
            filter(None, [str(hook), self._env.get("PYTHONPATH")])
        )
        if lender and borrowed_python.make_stand_in(
            private / "venv", lender, hook, outside, version
        ):
            self._stand_in = private / "venv"

    def _without_worktree(self, value: str) -> str:
        """For what we run unconfined, which must find nothing that an agent wrote."""
        entries = value.split(os.pathsep)
        return os.pathsep.join(
            entry for entry in entries if not Path(entry).is_relative_to(self.tree.path)
        )

    def _users_python(
        self, commands: str, folder: str, guessed: bool, path: str | None
    ) -> str | None:
        for written in re.findall(
            r"(?:\$\{?AGENT_QUEUE_ROOT\}?|~|(?<![\w./}])(?=/))[\w./@+-]*?(?=/bin/)", commands
        ):
            prefix = Path(
                re.sub(r"^\$\{?\w+\}?", lambda _: str(self.project.root), written)
            ).expanduser()
            if written and borrowed_python.is_environment(prefix):
                self._lent_from = written
                return str(prefix / "bin" / "python")
        if guessed and "VIRTUAL_ENV" not in self._env:
            for place in (self.project.root / folder, self.project.root):
                for name in (VENV, "venv"):
                    if (place / name / "bin" / "python").exists():
                        return str(place / name / "bin" / "python")
        # The two names may be different interpreters, and the stand-in answers to both.
        first, second = (
            ("python", "python3")
            if re.search(r"(?<![\w/-])python\s", commands)
            else ("python3", "python")
        )
        return shutil.which(first, path=path) or shutil.which(second, path=path)

    def rewritten(self, command: str) -> str:
        """A command that names the user's environment gets the stand-in."""
        if not (self._lent_from and self._stand_in):
            return command
        return command.replace(f"{self._lent_from}/bin/", "${AGENT_QUEUE_PYTHON}/bin/")

    def environment(
        self, folder: str, own_python: bool, borrow_python: bool = False
    ) -> dict[str, str]:
        """With `own_python`, the worktree has its own `.venv`, or is about to. Otherwise it borrows the user's.

        With `borrow_python` too, the user's Python comes first, and the tools of that `.venv` are still found.
        """
        env = dict(self._env)
        cwd = self.tree.path / folder
        venvs = [
            place / VENV
            for place in (cwd, *cwd.parents)
            if own_python and place.is_relative_to(self.tree.path)
        ]
        first, last = [venv / "bin" for venv in venvs], []
        was_active = env.pop("VIRTUAL_ENV", None) or env.get("CONDA_PREFIX")
        if own_python and not borrow_python:
            active = next((venv for venv in venvs if (venv / "pyvenv.cfg").exists()), None)
        else:
            first, last = [], first
            active = self._stand_in if was_active else None
            env["PYTHONDONTWRITEBYTECODE"] = "1"  # it would go into the user's environment
        if active:
            env["VIRTUAL_ENV"] = str(active)
        if "CONDA_DEFAULT_ENV" in env:
            env["CONDA_DEFAULT_ENV"] = "base"  # the one that Poetry and uv will not install into
        if self._stand_in:
            first.append(self._stand_in / "bin")
            env["AGENT_QUEUE_PYTHON"] = str(self._stand_in)
        env["PATH"] = os.pathsep.join(
            [*map(str, first), env.get("PATH", os.defpath), *map(str, last)]
        )
        return env
