"""Giving a worktree what git does not: copied files, submodules and installed dependencies."""

import posixpath
import time
from collections.abc import Sequence
from pathlib import Path

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.checks import folders
from agent_queue.core.checks.scripts import every_line_counts
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.text import line_end
from agent_queue.core.toolchains import node
from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.installs import install_id, installs_python, is_plain_install
from agent_queue.git import copied_files, local_tools, private_repository, submodules
from agent_queue.git.marker import Marker
from agent_queue.git.trees import tree_of
from agent_queue.git.worktree import Worktree
from agent_queue.service import command_launcher, logs, routes
from agent_queue.service.confinement import confining, diagnosis
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import dependencies, saving
from agent_queue.service.worktrees.dependencies import Dependencies
from agent_queue.service.worktrees.isolation import NO_HOOK_INSTALLS, VENV, Isolation
from agent_queue.system import files, processes

SETUP_FAILED = "setup_failed"


class Provisioner:
    """For a worktree that holds `commit`, and is to run the check of `route`."""

    def __init__(
        self,
        project: Project,
        tree: Worktree,
        commit: str,
        route: Route,
        variables: dict[str, str] | None = None,
        cancelled: IsCancelled = never,
        job_record: Path | None = None,
        daemons: processes.Job | None = None,
    ) -> None:
        self.project = project
        self.tree = tree
        self.route = route
        self.cancelled = cancelled
        self.job_record = job_record
        self.daemons = daemons
        self.folder, _ = folders.split(route.check or "")
        self.files = tree_of(project.root, commit)
        self.recipe = detect(self.files, self.folder)
        self.setup = routes.setup_of(project, route, self.recipe)
        self.own_setup = self.setup if project.settings.setup else None
        self.isolation = Isolation(project, tree, variables or {}, project.hidden_variables(route))
        self.skipped_install = False
        self.confinement = confining.prepare(project, tree, route.confined)

    @property
    def kept(self) -> Sequence[str]:
        chosen = self.project.settings.keep
        return (*dependencies.KEPT, *self.recipe.keep) if chosen is None else chosen

    def environment(self, borrow_python: bool = False) -> dict[str, str]:
        own_python = not borrow_python and installs_python(self.setup or "")
        return self.isolation.environment(self.folder, own_python)

    def furnish(self, marker: Marker, copied: Sequence[str] = ()) -> Marker:
        """Make the worktree ready to work in. The marker returned knows which of its files are nobody's work."""
        copied = [*copied, *self.fill()]
        try:
            self.install()
            self._install_for_hooks()
        except QueueError as error:
            if error.code != SETUP_FAILED or self.own_setup:
                raise
            self.project.notify_once(error.message)  # the task may be to mend just that
        self.tree.run_post_checkout()
        set_up, ignored = self.tree.fingerprints(), self.tree.ignored()
        return replace(marker, copied=copied, set_up=set_up, ignored=ignored, ready_at=time.time_ns(), ready=True)

    def _install_for_hooks(self) -> None:
        """In a monorepo they use the root's tools, such as lint-staged, whichever folder the work is in."""
        has_root_tools = self.folder and not self.project.settings.setup and "package.json" in self.files.blobs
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
        self._copied = copied_files.copy_ignored(self.tree, self.project.root, self._is_installed_here)
        submodules.update(self.tree.git, self.tree.common_dir, self.project.settings.check_timeout)
        if any(path.endswith((".py", "pyproject.toml")) for path in self.files.blobs) or installs_python(
            self.setup or ""
        ):
            commands = f"{self.route.check or ''}\n{self.setup or ''}"
            self.isolation.lend_python(commands, self.folder, self.route.guessed, self._inputs)
        local_tools.set_environment(self.tree.path, self.environment())
        return self._copied

    def _is_installed_here(self, path: str) -> bool:
        """A copy of the checkout's packages would not follow this commit's lockfile."""
        return bool(self.setup and not self.own_setup and {"node_modules", VENV} & set(path.split("/")))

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
        left_output = self.dependencies.left_output(self.setup) if self.skipped_install else self._has_output()
        self.dependencies.record(self.setup, left_output)
        local_tools.set_environment(self.tree.path, self.environment())

    def _run_setup(self, commands: Sequence[str | None], log: Path | None) -> None:
        for command in filter(None, commands):
            log = log or logs.new_path(self.project, f"setup-{self.tree.path.name}")
            if not self.run(command, self.project.settings.setup_lane, log, NO_HOOK_INSTALLS):
                message = f"The setup command failed: {line_end(logs.tail(log), 300)}"
                raise QueueError(SETUP_FAILED, message, f"cat {log}")

    def _adding_pytest(self) -> str | None:
        """The user's check may call a pytest that no manifest names. Theirs would bring all their packages along."""
        venv = self.environment().get("VIRTUAL_ENV")
        if not venv or self.own_setup or self.route.guessed or not installs_python(self.setup or ""):
            return None
        is_wanted = "pytest" in (self.route.check or "") + self._makefile()
        if not is_wanted or Path(venv, "bin", "pytest").exists():
            return None
        return "python -m pip install -q pytest" if Path(venv, "bin", "pip").exists() else "uv pip install -q pytest"

    def _makefile(self) -> str:
        path = posixpath.join(self.folder, "Makefile")
        return self.files.read(path) if path in self.files.blobs and "make" in (self.route.check or "") else ""

    def _still_needed(self, setup: str) -> str | None:
        if not self.dependencies.has_run(setup) or (self.own_setup and not is_plain_install(setup)):
            return setup
        if not (self.recipe.always_rebuild or self.dependencies.left_output(setup)):
            return None
        # What an install built from the project's own source belongs to another commit.
        rebuild = None if self.own_setup else self.recipe.rebuild
        return folders.in_folder(self.folder, rebuild) if rebuild else setup

    def _making_venv(self) -> str | None:
        """The user's own `pip install` expects an active environment, and must not get theirs."""
        setup = self.own_setup or ""
        if not installs_python(setup) or "pip" not in setup or "venv" in setup or "pipenv" in setup:
            return None
        return None if (self.tree.path / VENV / "pyvenv.cfg").exists() else f"python3 -m venv {VENV}"

    def _has_output(self) -> bool:
        others = self.tree.git.paths("ls-files", "--others", *(f"--exclude={line}" for line in self.kept))
        return bool(set(others) - set(self._copied) or self.tree.edited())

    def run(self, command: str, lane: str | None, log: Path, variables: dict[str, str] | None = None) -> bool:
        env = self.environment() | (variables or {})
        text, timeout = every_line_counts(self.isolation.rewritten(command)), self.project.settings.check_timeout
        shell = command_launcher.shell(text, self.tree.path, env, timeout, self.job_record)
        shell = shell._replace(confinement=self.confinement, within=self.daemons, secrets=self.project.secret_values())
        with saving.in_private_repository(self.project, self.tree, "check") as private:
            if not self.confinement:
                shell = shell._replace(env=env | private_repository.variables(private))
            ending = command_launcher.in_lane(lane, shell, log, self.cancelled)
        if self.confinement and not ending.succeeded:
            with open(log, "a") as file:
                file.write(diagnosis.note(self.confinement, files.read_tail(log, processes.LOG_LIMIT)))
        return ending.succeeded
