"""The dependency folders of one worktree, and whether they still match its manifests and lockfiles."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agent_queue.core.text import digest
from agent_queue.git.worktree import Worktree
from agent_queue.system import files

FOLDERS = ("node_modules", ".venv", "venv", ".tox", ".nox", "*.egg-info")
KEPT = tuple(f"{name}/" for name in FOLDERS)
_BUILD_CACHES = (
    ".cache",
    ".tmp",
    ".vite",
    ".vite-temp",
    ".vitest",
)  # tools put these in node_modules
_MANAGERS_OWN = (".bin", ".bun", ".pnpm", ".pnpm-config", ".prisma", ".store")


class Installed(Struct):
    inputs: str = ""  # a digest of the manifests and lockfiles
    contents: dict[str, str] = {}  # a digest of the packages in each dependency folder
    commands: dict[
        str, bool
    ] = {}  # those that have run, and whether each left files outside those folders


class Dependencies:
    def __init__(self, tree: Worktree, inputs: str) -> None:
        self.tree = tree
        self._path = tree.git_dir / "agent-queue-installed.json"
        self._record = files.read_record(self._path, Installed) or Installed()
        # A check or an agent may have installed something that no manifest names.
        was_tampered = any(
            _contents(tree.path / name) != known for name, known in self._record.contents.items()
        )
        if self._record.inputs != inputs or was_tampered:
            self.discard(inputs)

    def discard(self, inputs: str) -> None:
        """Installers leave behind what is no longer asked for, so a change starts from nothing."""
        self._path.unlink(missing_ok=True)
        for name in self._folders():
            shutil.rmtree(self.tree.path / name, ignore_errors=True)
        self._record = Installed(inputs)
        files.write_record(self._path, self._record)

    def has_run(self, command: str) -> bool:
        return command in self._record.commands

    def left_output(self, command: str) -> bool:
        return self._record.commands[command]

    def begin(self) -> None:
        """Until `record`, nothing here counts as installed: the command may fail or be killed."""
        self._path.unlink(missing_ok=True)

    def record(self, command: str, left_output: bool) -> None:
        self._record.commands[command] = left_output
        self.note_contents()

    def note_contents(self) -> None:
        """Take the packages that are here now as the ones that the manifests ask for."""
        names = self._folders()
        for name in names:
            # A project need not ignore a folder that only we make. The same line hides the file itself.
            with suppress(FileExistsError), open(self.tree.path / name / ".gitignore", "x") as file:
                file.write("*\n")
        self._record.contents = {name: _contents(self.tree.path / name) for name in names}
        files.write_record(self._path, self._record)

    def drop_build_caches(self) -> None:
        for name in self._record.contents:
            for cache in _BUILD_CACHES:
                shutil.rmtree(self.tree.path / name / cache, ignore_errors=True)

    def drop_generated(self) -> None:
        """Before the project's install scripts run again: they may write hidden folders among the packages."""
        for name in self._record.contents:
            hidden = (
                (self.tree.path / name).glob(".*/") if Path(name).name == "node_modules" else ()
            )
            for folder in hidden:
                if folder.name not in _MANAGERS_OWN:
                    shutil.rmtree(folder, ignore_errors=True)

    def _folders(self) -> Sequence[str]:
        patterns = [f"--exclude={line}" for line in KEPT]
        found = self.tree.git.paths("ls-files", "--others", "--ignored", "--directory", *patterns)
        # Git also lists a folder that holds nothing else.
        return [
            name
            for name in found
            if name.endswith("/") and any(Path(name).match(each) for each in FOLDERS)
        ]


def _contents(folder: Path) -> str:
    if folder.name in (".tox", ".nox"):  # these fill as the check runs
        return ""
    places = (
        ("*", "@*/*")
        if folder.name == "node_modules"
        else ("lib/*/site-packages/*-info", "PKG-INFO")
    )
    names = [str(path.relative_to(folder)) for pattern in places for path in folder.glob(pattern)]
    return digest(sorted(name for name in names if not name.startswith(".")))
