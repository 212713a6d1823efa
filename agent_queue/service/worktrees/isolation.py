"""The environment of a command in one of our worktrees."""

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
# Hook managers would rewrite the scripts that were copied from the checkout, where the user's
# hooks are installed.
NO_HOOK_INSTALLS = {
    "HUSKY": "0",
    "HUSKY_SKIP_INSTALL": "1",
    "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1",
    "LEFTHOOK": "0",
}
# This matches a path up to its `/bin/`, if it starts at $AGENT_QUEUE_ROOT, at `~` or at `/`.
_BEFORE_BIN = r"(?:\$\{?AGENT_QUEUE_ROOT\}?|~|(?<![\w./}])(?=/))[\w./@+-]*?(?=/bin/)"
_LEADING_VARIABLE = r"^\$\{?\w+\}?"
_BARE_PYTHON = r"(?<![\w/-])python\s"


class Isolation:
    """Builds an environment whose paths lead to one worktree, and never to the user's checkout."""

    def __init__(
        self, project: Project, tree: Worktree, variables: dict[str, str], hidden: Collection[str]
    ) -> None:
        self.tree = tree
        self._common_dir = project.repository.main.common_dir
        self._root = project.root
        self._stand_in: Path | None = None  # an environment that stands in for the user's Python
        self._lent_from: str | None = None  # the user's environment, as a command spells it

        # The deepest comes first, since one checkout may lie inside another.
        linked = [each.top for each in discovery.linked_checkouts(self._common_dir)]
        others = {self._root, *linked} - {tree.path}
        self._checkouts = sorted(others, key=lambda top: len(top.parts), reverse=True)

        given = environment.for_user_command(hidden, AGENT_QUEUE_ROOT=str(self._root), **variables)
        env = {}
        for name, value in given.items():
            if name not in _DROPPED:
                env[name] = self._redirected(name, value)

        env["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
        env["PIPENV_VENV_IN_PROJECT"] = "1"
        env["AGENT_QUEUE_WORKSPACE"] = workspace_name(
            tree.path.name, project.host, str(project.folder)
        )
        for name, value in project.settings.env.items():  # Each may use those above it.
            env[name] = expanded(value, env)
        if "CARGO_TARGET_DIR" in env or (tree.path / "Cargo.toml").exists():
            env["CARGO_TARGET_DIR"] = str(tree.path / "target")
        self._env = env

    def _redirected(self, name: str, value: str) -> str:
        """Return the variable's value, with its paths into other checkouts moved to this one."""
        if name in _LEFT_ALONE or name.startswith("AGENT_QUEUE_") or "/" not in value:
            return value
        entries = [self._moved(name, entry) for entry in value.split(os.pathsep)]
        return os.pathsep.join(entry for entry in entries if entry is not None)

    def _moved(self, name: str, entry: str) -> str | None:
        """Return one path of a variable as this worktree should see it, or None to drop it."""
        if not entry.startswith("/"):
            return entry

        path = Path(os.path.realpath(entry))
        if path.is_relative_to(self._common_dir / "worktrees"):
            # Another of our worktrees was given it, and passed it to the process that started us.
            return None

        top = self._checkout_around(path)
        if top is None or "site-packages" in path.parts:
            return entry
        if borrowed_python.is_environment(path.parent) and not read_marker(top):
            return entry

        moved = self.tree.path / path.relative_to(top)
        is_code = name in _IMPORT_PATHS or "node_modules" in path.parts or read_marker(top)
        if is_code or moved.exists():
            return str(moved)
        # A path that git ignores, such as a downloaded compiler, is only in the checkout.
        return entry

    def _checkout_around(self, path: Path) -> Path | None:
        """Return the innermost of the repository's other checkouts that holds this path."""
        for top in self._checkouts:
            if path.is_relative_to(top):
                return top
        return None

    def lend_python(self, commands: str, folder: str, guessed: bool, version: str) -> None:
        """Put a stand-in in front of the Python that these commands would use.

        It has the user's packages, but imports the project's own code from this worktree.
        """
        outside = {name: self._without_worktree(value) for name, value in self._env.items()}
        python = self._users_python(commands, folder, guessed, outside.get("PATH"))
        lender = borrowed_python.describe(python, self.tree.path, outside) if python else None

        private = self.tree.git_dir / "agent-queue-python"
        hook = borrowed_python.write_hook(private / "hook", self.tree.path, self._checkouts, lender)
        import_path = [str(hook)]
        if earlier := self._env.get("PYTHONPATH"):
            import_path.append(earlier)
        self._env["PYTHONPATH"] = os.pathsep.join(import_path)

        stand_in = private / "venv"
        if lender and borrowed_python.make_stand_in(stand_in, lender, hook, outside, version):
            self._stand_in = stand_in

    def _without_worktree(self, value: str) -> str:
        """Drop this worktree's paths from a variable.

        What we run outside the sandbox must find nothing that an agent wrote.
        """
        entries = value.split(os.pathsep)
        outside = [entry for entry in entries if not Path(entry).is_relative_to(self.tree.path)]
        return os.pathsep.join(outside)

    def _users_python(
        self, commands: str, folder: str, guessed: bool, path: str | None
    ) -> str | None:
        """Return the interpreter that these commands would use in the user's checkout.

        It is that of an environment which they name, or of the checkout's own, or the one on PATH.
        """
        for written in re.findall(_BEFORE_BIN, commands):
            prefix = Path(
                re.sub(_LEADING_VARIABLE, lambda _: str(self._root), written)
            ).expanduser()
            if written and borrowed_python.is_environment(prefix):
                self._lent_from = written
                return str(prefix / "bin" / "python")

        if guessed and "VIRTUAL_ENV" not in self._env:
            for place in (self._root / folder, self._root):
                for name in (VENV, "venv"):
                    python = place / name / "bin" / "python"
                    if python.exists():
                        return str(python)

        # The two names may be different interpreters, and the stand-in answers to both.
        if re.search(_BARE_PYTHON, commands):
            return shutil.which("python", path=path) or shutil.which("python3", path=path)
        return shutil.which("python3", path=path) or shutil.which("python", path=path)

    def rewritten(self, command: str) -> str:
        """Return the command with the stand-in wherever it names the user's Python environment."""
        if not self._lent_from or not self._stand_in:
            return command
        return command.replace(f"{self._lent_from}/bin/", "${AGENT_QUEUE_PYTHON}/bin/")

    def environment(
        self, folder: str, own_python: bool, borrow_python: bool = False
    ) -> dict[str, str]:
        """Return the variables for a command that runs in this folder of the worktree.

        With `own_python`, the worktree has its own `.venv`, or is about to. Otherwise it borrows
        the user's Python. With `borrow_python` too, the user's Python comes first, and the tools
        of that `.venv` are still found.
        """
        env = dict(self._env)
        was_active = env.pop("VIRTUAL_ENV", None) or env.get("CONDA_PREFIX")
        venvs = self._venvs_from(folder) if own_python else []
        own_tools = [str(venv / "bin") for venv in venvs]
        borrowed_tools = [str(self._stand_in / "bin")] if self._stand_in else []
        inherited = env.get("PATH", os.defpath)

        if own_python and not borrow_python:
            path = [*own_tools, *borrowed_tools, inherited]
            for venv in venvs:
                if (venv / "pyvenv.cfg").exists():
                    env["VIRTUAL_ENV"] = str(venv)
                    break
        else:
            path = [*borrowed_tools, inherited, *own_tools]
            env["PYTHONDONTWRITEBYTECODE"] = "1"  # It would go into the user's environment.
            if was_active and self._stand_in:
                env["VIRTUAL_ENV"] = str(self._stand_in)

        if "CONDA_DEFAULT_ENV" in env:
            env["CONDA_DEFAULT_ENV"] = "base"  # Poetry and uv will not install into this one.
        if self._stand_in:
            env["AGENT_QUEUE_PYTHON"] = str(self._stand_in)
        env["PATH"] = os.pathsep.join(path)
        return env

    def _venvs_from(self, folder: str) -> list[Path]:
        """Return the places where a `.venv` may be, from this folder up to the worktree's root."""
        start = self.tree.path / folder
        places = (start, *start.parents)
        return [place / VENV for place in places if place.is_relative_to(self.tree.path)]
