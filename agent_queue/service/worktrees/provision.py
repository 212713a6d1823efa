"""Giving a worktree what git does not: copied files, submodules and installed dependencies."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path

from msgspec.structs import replace

from agent_queue.core.checks import folders
from agent_queue.core.errors import QueueError
from agent_queue.core.model import Route
from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.installs import install_inputs, installs_python, is_plain_install
from agent_queue.core.values import line_end
from agent_queue.git import copied_files
from agent_queue.git.layout import Marker
from agent_queue.git.trees import tree_of
from agent_queue.git.worktree import Worktree
from agent_queue.lanes import running
from agent_queue.lanes.line import Lanes
from agent_queue.service import logs
from agent_queue.service.checks import routes
from agent_queue.service.project import Project
from agent_queue.service.worktrees import dependencies
from agent_queue.service.worktrees.dependencies import Dependencies
from agent_queue.service.worktrees.isolation import NO_HOOK_INSTALLS, VENV, Isolation

SETUP_FAILED = "setup_failed"


def never() -> bool:
    return False


class Provisioner:
    """For a worktree that holds `commit`, and is to run the check of `route`."""

    def __init__(
        self,
        project: Project,
        tree: Worktree,
        commit: str,
        route: Route,
        variables: dict[str, str] | None = None,
        cancelled: Callable[[], bool] = never,
        job_record: Path | None = None,
    ) -> None:
        self.project = project
        self.tree = tree
        self.route = route
        self.cancelled = cancelled
        self.job_record = job_record
        self.folder, _ = folders.split(route.check or "")
        self.files = tree_of(project.root, commit)
        self.recipe = detect(self.files, self.folder)
        self.setup = routes.setup_of(project, route, self.recipe)
        self.own_setup = self.setup if project.settings.setup else None
        self.isolation = Isolation(project, tree, variables or {})
        self.skipped_install = False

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
        except QueueError as error:
            if error.code != SETUP_FAILED or self.own_setup:
                raise
            self.project.notify_once(error.message)  # the task may be to mend just that
        return replace(marker, copied=copied, set_up=self.tree.fingerprints(), ready=True)

    def fill(self, afresh: bool = False) -> list[str]:
        """All but the install. Returns the files that were copied."""
        inputs = [(path, self.files.blobs[path]) for path in install_inputs(self.files)]
        self._inputs = sha256(ascii([inputs, self.project.settings.setup]).encode()).hexdigest()
        self.dependencies = Dependencies(self.tree, self._inputs)
        if afresh:
            self.dependencies.discard(self._inputs)
        self._copied = copied_files.copy_ignored(self.tree, self.project.root, self._is_installed_here)
        self.tree.update_submodules(self.project.settings.check_timeout)
        if any(path.endswith((".py", "pyproject.toml")) for path in self.files.blobs) or installs_python(
            self.setup or ""
        ):
            commands = f"{self.route.check or ''}\n{self.setup or ''}"
            self.isolation.lend_python(commands, self.folder, self.route.guessed, self._inputs)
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
        log = log or logs.new_path(self.project, f"setup-{self.tree.path.name}")
        if not self.skipped_install:
            self.dependencies.begin()
        for step in (self._making_venv(), command):
            if step and not self.run(step, self.project.settings.setup_lane, log, NO_HOOK_INSTALLS):
                message = f"The setup command failed: {line_end(logs.tail(log), 300)}"
                raise QueueError(SETUP_FAILED, message, f"cat {log}")
        left_output = self.skipped_install or self._has_output()
        self.dependencies.record(self.setup, left_output)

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
        command, timeout = self.isolation.rewritten(command), self.project.settings.check_timeout
        place = (command, self.tree.path, env, log, timeout)
        if not lane:
            return running.to_log(*place, cancelled=self.cancelled, record=self.job_record).succeeded
        with Lanes().turn(lane, command, self.cancelled) as turn:
            return running.to_log(*place, turn, self.cancelled).succeeded
