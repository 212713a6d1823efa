"""Giving a worktree what git does not: copied files, submodules and installed dependencies."""

import posixpath
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check, Step, in_folder
from agent_queue.core.model.record import replace
from agent_queue.core.text import line_end
from agent_queue.core.toolchains import node
from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.installs import install_id, installs_python, is_plain_install
from agent_queue.git import copied_files, local_tools, submodules
from agent_queue.git.marker import Marker
from agent_queue.git.trees import tree_of
from agent_queue.service.processes import logs
from agent_queue.service.project import routes
from agent_queue.service.worktrees import dependencies
from agent_queue.service.worktrees.dependencies import Dependencies
from agent_queue.service.worktrees.isolation import NO_HOOK_INSTALLS, VENV
from agent_queue.service.worktrees.services import SETUP_FAILED
from agent_queue.service.worktrees.shell import Shell


class Provisioner:
    """For a worktree that holds `commit`, and is to run the check of its shell's route."""

    def __init__(self, shell: Shell, commit: str) -> None:
        self.shell = shell
        self.project, self.tree = shell.project, shell.tree
        self.check = shell.route.check or Check()
        self.folder = self.check.folder
        self.files = tree_of(self.project.root, commit)
        self.recipe = detect(self.files, self.folder)
        self.setup = routes.setup_of(self.project, shell.route, self.recipe)
        self.own_setup = self.setup if self.project.settings.setup else None
        self.skipped_install = False

    @property
    def kept(self) -> Sequence[str]:
        chosen = self.project.settings.keep
        return (*dependencies.KEPT, *self.recipe.keep) if chosen is None else chosen

    def environment(self, borrow_python: bool = False) -> dict[str, str]:
        """With `borrow_python`, the user's Python comes first, and the worktree's own tools after it."""
        return self.shell.isolation.environment(
            self.folder, installs_python(self.setup or ""), borrow_python
        )

    def environment_of(self, step: Step) -> dict[str, str]:
        """The user's `env` has the last word, since CI's variables may name a database that all would share."""
        own_python = any(map(installs_python, (self.setup or "", *step.installs)))
        from_ci = {name: value for name, value in step.env if name not in self.project.settings.env}
        return self.shell.isolation.environment(step.folder or self.folder, own_python) | from_ci

    def provision(
        self, marker: Marker, copied: Sequence[str] = (), then: Callable[[], object] | None = None
    ) -> Marker:
        """Make the worktree ready to work in. The marker returned knows which of its files are nobody's work."""
        copied = [*copied, *self.fill()]
        try:
            self.install()
            self._install_for_hooks()
        except QueueError as error:
            if error.code != SETUP_FAILED or self.own_setup:
                raise
            self.project.notify_once(error.message)  # the task may be to mend just that
        if then:
            then()
        self.tree.run_post_checkout()
        set_up, ignored = self.tree.fingerprints(), self.tree.ignored()
        return replace(
            marker,
            copied=copied,
            set_up=set_up,
            ignored=ignored,
            ready_at=time.time_ns(),
            ready=True,
        )

    def install_for(self, step: Step, log: Path | None = None) -> bool:
        """Run those of a step's installs that have not run on these manifests. Return False if one fails."""
        for install in step.installs:
            line = in_folder(step.folder, install)
            if self.dependencies.has_run(line):
                continue
            log = log or logs.new_path(self.project, f"setup-{self.tree.path.name}")
            script = line
            if (
                "pip" in install
                and installs_python(install)
                and "VIRTUAL_ENV" not in self.environment_of(step)
            ):
                script = f'python3 -m venv {VENV} && export VIRTUAL_ENV="$PWD/{VENV}" && {line}'
            env = self.environment_of(step) | NO_HOOK_INSTALLS
            self.dependencies.begin()
            if not self.shell.run(script, env, self.project.settings.setup_lane, log):
                self.dependencies.note_contents()
                return False
            self.dependencies.record(line, left_output=False)
        return True

    def _install_for_hooks(self) -> None:
        """In a monorepo they use the root's tools, such as lint-staged, whichever folder the work is in."""
        has_root_tools = (
            self.folder and not self.project.settings.setup and "package.json" in self.files.blobs
        )
        if not has_root_tools or not any(map(self.tree.has_hook, ("pre-commit", "commit-msg"))):
            return
        setup = node.recipe(Folder.root_of(self.files)).setup
        if setup and not (self.tree.path / "node_modules").exists():
            self._run_setup([setup], None)
            self.dependencies.record(setup, left_output=False)

    def fill(self, afresh: bool = False) -> list[str]:
        """All but the install. Returns the files that were copied."""
        self._inputs = install_id(self.files, self.project.settings.setup)
        self.dependencies = Dependencies(self.tree, self._inputs)
        if afresh:
            self.dependencies.discard(self._inputs)
        self._copied = copied_files.copy_ignored(
            self.tree, self.project.root, self._is_installed_here
        )
        copied_files.make_empty_folders(self.tree, self.project.root)
        submodules.update(self.tree.git, self.tree.common_dir, self.project.settings.check_timeout)
        if any(
            path.endswith((".py", "pyproject.toml")) for path in self.files.blobs
        ) or installs_python(self.setup or ""):
            commands = f"{self.check.command}\n{self.setup or ''}"
            self.shell.isolation.lend_python(
                commands, self.folder, self.check.guessed, self._inputs
            )
        local_tools.set_environment(self.tree.path, self.environment())
        return self._copied

    def _is_installed_here(self, path: str) -> bool:
        """A copy of the checkout's packages would not follow this commit's lockfile."""
        return bool(
            self.setup and not self.own_setup and {"node_modules", VENV} & set(path.split("/"))
        )

    def install(self, log: Path | None = None) -> None:
        """Raises `setup_failed`."""
        if not self.setup:
            return
        command = self._still_needed(self.setup)
        self.skipped_install = command != self.setup
        if command is None:
            return
        if self.skipped_install:
            self.dependencies.drop_generated()
        else:
            self.dependencies.begin()
        self._run_setup([self._making_venv(), command], log)
        self._run_setup([self._adding_pytest()], log)
        left_output = (
            self.dependencies.left_output(self.setup)
            if self.skipped_install
            else self._has_output()
        )
        self.dependencies.record(self.setup, left_output)
        local_tools.set_environment(self.tree.path, self.environment())

    def _run_setup(self, commands: Sequence[str | None], log: Path | None) -> None:
        for command in filter(None, commands):
            log = log or logs.new_path(self.project, f"setup-{self.tree.path.name}")
            env = self.environment() | NO_HOOK_INSTALLS
            if not self.shell.run(command, env, self.project.settings.setup_lane, log):
                message = f"The setup command failed: {line_end(logs.tail(log), 300)}"
                raise QueueError(SETUP_FAILED, message, f"cat {log}")

    def _adding_pytest(self) -> str | None:
        """The user's check may call a pytest that no manifest names. Theirs would bring all their packages along."""
        venv = self.environment().get("VIRTUAL_ENV")
        if (
            not venv
            or self.own_setup
            or self.check.guessed
            or not installs_python(self.setup or "")
        ):
            return None
        is_wanted = "pytest" in self.check.command + self._makefile()
        if not is_wanted or Path(venv, "bin", "pytest").exists():
            return None
        return (
            "python -m pip install -q pytest"
            if Path(venv, "bin", "pip").exists()
            else "uv pip install -q pytest"
        )

    def _makefile(self) -> str:
        path = posixpath.join(self.folder, "Makefile")
        return (
            self.files.read(path)
            if path in self.files.blobs and "make" in self.check.command
            else ""
        )

    def _still_needed(self, setup: str) -> str | None:
        if not self.dependencies.has_run(setup) or (self.own_setup and not is_plain_install(setup)):
            return setup
        if not (self.recipe.always_rebuild or self.dependencies.left_output(setup)):
            return None
        # What an install built from the project's own source belongs to another commit.
        rebuild = None if self.own_setup else self.recipe.rebuild
        return in_folder(self.folder, rebuild) if rebuild else setup

    def _making_venv(self) -> str | None:
        """The user's own `pip install` expects an active environment, and must not get theirs."""
        setup = self.own_setup or ""
        if not installs_python(setup) or "pip" not in setup or "venv" in setup or "pipenv" in setup:
            return None
        return (
            None if (self.tree.path / VENV / "pyvenv.cfg").exists() else f"python3 -m venv {VENV}"
        )

    def _has_output(self) -> bool:
        others = self.tree.git.paths(
            "ls-files", "--others", *(f"--exclude={line}" for line in self.kept)
        )
        return bool(set(others) - set(self._copied) or self.tree.edited())
