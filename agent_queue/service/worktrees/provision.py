"""Giving a worktree what git does not: copied files, submodules and installed dependencies."""

import logging
import posixpath
import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check, Step, in_folder
from agent_queue.core.model.record import replace
from agent_queue.core.toolchains import node, python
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

# The usual name, `log`, is taken here by the file that a command's output goes to.
logger = logging.getLogger(__name__)


# Older versions of husky write this even when told not to install, and no check reads it.
_HUSKY = "**/.husky/_/"


class Provisioner:
    """Prepares a worktree that holds `commit` to run the check of its shell's route."""

    def __init__(self, shell: Shell, commit: str) -> None:
        self.shell = shell
        self.project = shell.project
        self.tree = shell.tree
        self.check = shell.route.check or Check()
        self.folder = self.check.folder
        self.files = tree_of(self.project.root, commit)
        self.recipe = detect(self.files, self.folder)
        self.setup = routes.setup_of(self.project, shell.route, self.recipe)
        # This is the setup command if the user wrote it, and None if we guessed it.
        self.own_setup = self.setup if self.project.settings.setup else None
        self.skipped_install = False

    @property
    def kept(self) -> Sequence[str]:
        """Return the patterns of the untracked files that stay when the worktree is reused."""
        chosen = self.project.settings.keep
        if chosen is None:
            return (*dependencies.KEPT, *self.recipe.keep)
        return chosen

    @property
    def _setup_installs_python(self) -> bool:
        return installs_python(self.setup or "")

    def environment(self, borrow_python: bool = False) -> dict[str, str]:
        """Return the variables for a command in this worktree.

        With `borrow_python`, the user's Python comes first, and the worktree's own tools after it.
        """
        isolation = self.shell.isolation
        return isolation.environment(self.folder, self._setup_installs_python, borrow_python)

    def environment_of(self, step: Step) -> dict[str, str]:
        """Return the variables for one step of the check, including those that CI gives it.

        The user's `env` has the last word, since CI may name a database that all would share.
        """
        own_python = self._setup_installs_python or any(map(installs_python, step.installs))
        from_ci = {name: value for name, value in step.env if name not in self.project.settings.env}
        return self.shell.isolation.environment(step.folder or self.folder, own_python) | from_ci

    def provision(
        self, marker: Marker, copied: Sequence[str] = (), then: Callable[[], object] | None = None
    ) -> Marker:
        """Make the worktree ready to work in, and call `then` once its packages are installed.

        Return the marker with a record of the files that are nobody's work.
        """
        copied = [*copied, *self.fill()]
        try:
            self.install()
            self._install_for_hooks()
        except QueueError as error:
            if error.code != SETUP_FAILED or self.own_setup:
                raise
            # The task may be to fix just that.
            logger.info("Going on in %s, though the guessed setup failed", self.tree.path.name)
            self.project.notify_once(error.message)

        if then:
            then()
        self.tree.run_post_checkout()

        return replace(
            marker,
            copied=copied,
            set_up=self.tree.fingerprints(),
            ignored=self.tree.ignored(),
            ready_at=time.time_ns(),
            ready=True,
        )

    def follow(self, commit: str) -> bool:
        """Install again if the worktree now holds a commit with other manifests or lock files.

        Return whether it does. A failure is only logged, since it may be the agent's to fix.
        """
        files = tree_of(self.project.root, commit)
        inputs = install_id(files, self.project.settings.setup)
        if inputs == install_id(self.files, self.project.settings.setup):
            return False

        self.files = files
        self.dependencies = Dependencies(self.tree, inputs)
        try:
            self.install()
            self._install_for_hooks()
        except QueueError as error:
            if error.code != SETUP_FAILED:
                raise
            logger.info("Going on in %s, though the setup failed on its work", self.tree.path.name)
        return True

    def install_for(self, step: Step, log: Path | None = None) -> bool:
        """Run the step's installs that have not run on these manifests.

        Return False if one fails.
        """
        name = self.tree.path.name
        for install in step.installs:
            line = in_folder(step.folder, install)
            if self.dependencies.has_run(line):
                continue

            logger.info("Running an install in %s, since the step %s needs it", name, step.name)
            log = log or logs.new_path(self.project, f"setup-{name}")
            env = self.environment_of(step) | NO_HOOK_INSTALLS
            script = line
            if "pip" in install and installs_python(install) and "VIRTUAL_ENV" not in env:
                new_venv = self._new_venv(step.folder or self.folder)
                script = f'{new_venv} && export VIRTUAL_ENV="$PWD/{VENV}" && {line}'

            self.dependencies.begin()
            if not self.shell.run(script, env, self.project.settings.setup_lane, log):
                self.dependencies.note_contents()
                return False
            self.dependencies.record(line, left_output=False)
        return True

    def _install_for_hooks(self) -> None:
        """Install a monorepo's root packages, if it has commit hooks.

        Those use the root's tools, such as lint-staged, whichever folder the work is in.
        """
        if not self.folder or self.project.settings.setup or "package.json" not in self.files.blobs:
            return
        if not self.tree.has_hook("pre-commit") and not self.tree.has_hook("commit-msg"):
            return

        setup = node.recipe(Folder.root_of(self.files)).setup
        if setup and not (self.tree.path / "node_modules").exists():
            logger.info("Installing at the root of %s, for the commit hooks", self.tree.path.name)
            self._run_setup([setup], None)
            self.dependencies.record(setup, left_output=False)

    def fill(self, afresh: bool = False) -> list[str]:
        """Give the worktree everything except the install, and return the files that were copied.

        With `afresh`, the packages that are installed already are discarded.
        """
        root = self.project.root
        inputs = install_id(self.files, self.project.settings.setup)
        self.dependencies = Dependencies(self.tree, inputs)
        if afresh:
            self.dependencies.discard(inputs)

        self._copied = copied_files.copy_ignored(self.tree, root, self._is_installed_here)
        copied_files.make_empty_folders(self.tree, root)
        submodules.update(self.tree.git, self.tree.common_dir, self.project.settings.check_timeout)

        self.lend_python()
        local_tools.set_environment(self.tree.path, self.environment())
        return self._copied

    def lend_python(self) -> None:
        """Give the worktree a stand-in for the user's Python, if the project has any Python."""
        has_python = any(path.endswith((".py", "pyproject.toml")) for path in self.files.blobs)
        if has_python or self._setup_installs_python:
            commands = f"{self.check.command}\n{self.setup or ''}"
            inputs = install_id(self.files, self.project.settings.setup)
            self.shell.isolation.lend_python(commands, self.folder, self.check.guessed, inputs)

    def _is_installed_here(self, path: str) -> bool:
        """Return whether the guessed setup makes this path, which is then not copied.

        A copy of the checkout's packages would not follow this commit's lockfile.
        """
        if not self.setup or self.own_setup:
            return False
        parts = path.split("/")
        return "node_modules" in parts or VENV in parts

    def install(self, log: Path | None = None) -> None:
        """Run as much of the setup command as is needed, and raise `setup_failed` if it fails."""
        if not self.setup:
            return

        command, why = self._still_needed(self.setup)
        self.skipped_install = command != self.setup
        if command is None:
            logger.info("Skipping the install in %s, since %s", self.tree.path.name, why)
            return
        # The command is not logged, since it may hold a credential that we do not know of.
        logger.info("Running the setup in %s, since %s", self.tree.path.name, why)

        if self.skipped_install:
            self.dependencies.drop_generated()
        else:
            self.dependencies.begin()
        self._run_setup([self._venv_command(), command], log)
        self._run_setup([self._pytest_command()], log)

        if self.skipped_install:
            left_output = self.dependencies.left_output(self.setup)
        else:
            left_output = self._has_output()
        self.dependencies.record(self.setup, left_output)
        local_tools.set_environment(self.tree.path, self.environment())

    def _still_needed(self, setup: str) -> tuple[str | None, str]:
        """Return the command that must run (the setup, only a rebuild, or None), and the reason."""
        if not self.dependencies.has_run(setup):
            return setup, "no valid install is recorded there"
        if self.own_setup and not is_plain_install(setup):
            return setup, "the user's setup does more than install"
        if not self.recipe.always_rebuild and not self.dependencies.left_output(setup):
            return None, "its manifests and packages are unchanged"

        why = "what it built from the project's own source may be another commit's"
        if self.recipe.rebuild and not self.own_setup:
            return in_folder(self.folder, self.recipe.rebuild), why
        return setup, why

    def _run_setup(self, commands: Sequence[str | None], log: Path | None) -> None:
        """Run the commands that are not None, and raise `setup_failed` at the first that fails."""
        for command in commands:
            if not command:
                continue
            log = log or logs.new_path(self.project, f"setup-{self.tree.path.name}")
            env = self.environment() | NO_HOOK_INSTALLS
            if not self.shell.run(command, env, self.project.settings.setup_lane, log):
                message = f"The setup command failed: {logs.last_words(log)}"
                raise QueueError(SETUP_FAILED, message, f"cat {log}")

    def _venv_command(self) -> str | None:
        """Return a command that makes a `.venv`, if the user's own setup needs one.

        Their `pip install` expects an active environment, and must not get the user's.
        """
        setup = self.own_setup or ""
        if not installs_python(setup) or "pip" not in setup:
            return None
        if "venv" in setup or "pipenv" in setup:  # It makes one itself.
            return None
        if (self.tree.path / VENV / "pyvenv.cfg").exists():
            return None
        return self._new_venv(self.folder)

    def _new_venv(self, folder: str) -> str:
        """Return the command that makes a virtual environment which suits the folder's project."""
        program = python.interpreter(Folder.root_of(self.files).at(folder))
        return f"{shlex.quote(program)} -m venv {VENV}"

    def _pytest_command(self) -> str | None:
        """Return a command that installs pytest, if the user's check calls it and it is missing.

        No manifest may name it, and the user's own pytest would bring all their packages along.
        """
        venv = self.environment().get("VIRTUAL_ENV")
        if not venv or self.own_setup or self.check.guessed or not self._setup_installs_python:
            return None

        is_wanted = "pytest" in self.check.command + self._makefile()
        if not is_wanted or Path(venv, "bin", "pytest").exists():
            return None
        if Path(venv, "bin", "pip").exists():
            return "python -m pip install -q pytest"
        return "uv pip install -q pytest"

    def _makefile(self) -> str:
        """Return the text of the Makefile that the check runs, or an empty string."""
        path = posixpath.join(self.folder, "Makefile")
        if path in self.files.blobs and "make" in self.check.command:
            return self.files.read(path)
        return ""

    def _has_output(self) -> bool:
        """Return whether the install has added or edited files outside the folders that we keep."""
        exclusions = [f"--exclude={line}" for line in (*self.kept, _HUSKY)]
        untracked = self.tree.git.paths("ls-files", "--others", *exclusions)
        added = set(untracked) - set(self._copied)
        return bool(added or self.tree.edited())
