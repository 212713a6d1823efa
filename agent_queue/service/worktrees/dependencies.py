"""A worktree's dependency folders, and whether they still match its manifests and lockfiles."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.text import digest
from agent_queue.git.worktree import Worktree
from agent_queue.system import files

log = logging.getLogger(__name__)

FOLDERS = ("node_modules", ".venv", "venv", ".tox", ".nox", "*.egg-info")
KEPT = tuple(f"{name}/" for name in FOLDERS)
# Build tools put these in node_modules.
_BUILD_CACHES = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest")
# These hidden folders of node_modules belong to the installed packages.
_MANAGERS_OWN = (".bin", ".bun", ".pnpm", ".pnpm-config", ".prisma", ".store")


class Installed(Struct):
    """Records what is installed in one worktree."""

    inputs: str = ""  # a digest of the manifests and lockfiles
    contents: dict[str, str] = {}  # a digest of the packages in each dependency folder
    # The commands that have run, and whether each left files outside those folders.
    commands: dict[str, bool] = {}


class Dependencies:
    """Tracks the installs of a worktree, so that one which is still valid need not run again."""

    def __init__(self, tree: Worktree, inputs: str) -> None:
        """Load the record, and discard the packages unless they still match it and `inputs`."""
        self.tree = tree
        self._path = tree.git_dir / "agent-queue-installed.json"
        self._record = files.read_record(self._path, Installed) or Installed()

        if self._record.inputs != inputs:
            if self._record.commands:
                log.info("Discarding the packages in %s: its manifests changed", tree.path.name)
            self.discard(inputs)
        elif changed := self._changed_folder():
            log.info("Discarding the packages in %s: %s was changed", tree.path.name, changed)
            self.discard(inputs)

    def _changed_folder(self) -> str | None:
        """Return a dependency folder whose packages are not the recorded ones, if there is one.

        A check or an agent may have installed something that no manifest names.
        """
        for name, known in self._record.contents.items():
            if _contents(self.tree.path / name) != known:
                return name
        return None

    def discard(self, inputs: str) -> None:
        """Delete all dependency folders, since installers leave what is no longer asked for."""
        self._path.unlink(missing_ok=True)
        for name in self._folders():
            shutil.rmtree(self.tree.path / name, ignore_errors=True)

        self._record = Installed(inputs)
        files.write_record(self._path, self._record)

    def has_run(self, command: str) -> bool:
        """Return whether this install has succeeded here, on the present manifests."""
        return command in self._record.commands

    def left_output(self, command: str) -> bool:
        """Return whether this install left files outside the dependency folders."""
        return self._record.commands[command]

    def begin(self) -> None:
        """Count nothing as installed until `record`, since the install may fail or be killed."""
        self._path.unlink(missing_ok=True)

    def record(self, command: str, left_output: bool) -> None:
        """Record that this install has succeeded, and which packages are here now."""
        self._record.commands[command] = left_output
        self.note_contents()

    def note_contents(self) -> None:
        """Take the packages that are here now as the ones that the manifests ask for."""
        names = self._folders()
        for name in names:
            # A project need not ignore a folder that only we make. The line hides its own file too.
            with suppress(FileExistsError), open(self.tree.path / name / ".gitignore", "x") as file:
                file.write("*\n")

        self._record.contents = {name: _contents(self.tree.path / name) for name in names}
        files.write_record(self._path, self._record)

    def drop_build_caches(self) -> None:
        """Delete the caches that build tools keep among the packages."""
        for name in self._record.contents:
            for cache in _BUILD_CACHES:
                shutil.rmtree(self.tree.path / name / cache, ignore_errors=True)

    def drop_generated(self) -> None:
        """Delete the hidden folders that the project's install scripts wrote in node_modules.

        This comes before those scripts run again.
        """
        for name in self._record.contents:
            if Path(name).name != "node_modules":
                continue
            for folder in (self.tree.path / name).glob(".*/"):
                if folder.name not in _MANAGERS_OWN:
                    shutil.rmtree(folder, ignore_errors=True)

    def _folders(self) -> Sequence[str]:
        """Return the worktree's untracked dependency folders, at any depth."""
        patterns = [f"--exclude={line}" for line in KEPT]
        found = self.tree.git.paths("ls-files", "--others", "--ignored", "--directory", *patterns)
        # Git also lists a folder that holds nothing else.
        return [name for name in found if _is_dependency_folder(name)]


def _is_dependency_folder(name: str) -> bool:
    return name.endswith("/") and any(Path(name).match(pattern) for pattern in FOLDERS)


def _contents(folder: Path) -> str:
    """Return a digest of the names of the packages in a dependency folder."""
    if folder.name in (".tox", ".nox"):  # These fill as the check runs.
        return ""

    patterns = ("lib/*/site-packages/*-info", "PKG-INFO")
    if folder.name == "node_modules":
        patterns = ("*", "@*/*")

    names = []
    for pattern in patterns:
        names += [str(path.relative_to(folder)) for path in folder.glob(pattern)]
    return digest(sorted(name for name in names if not name.startswith(".")))
