"""Which folder under the home holds a repository's queue.

A repository carries a random id in its git folder, and each queue records the id and path that it belongs to.
So a moved repository finds its queue again, and a namesake or a copy gets one of its own.
"""

import os
import re
from pathlib import Path

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.git import discovery
from agent_queue.git.discovery import Checkout
from agent_queue.system import files
from agent_queue.system.locks import locked

RESERVED = (".", "..", ".lanes", ".ports", ".lock", "errors.log", "errors.old.log")
OWNER_FILE = ".agent-queue-project"


class Binding(Struct):
    repository: str
    path: str
    named: bool = False  # chosen with --project, and found only that way


def binding_of(folder: Path) -> Binding | None:
    return files.read_record(folder / "repository.json", Binding)


def _id_of(main: Checkout | None) -> str | None:
    return files.read_record(main.common_dir / "agent-queue" / "id", str) if main else None


def bound_checkout(binding: Binding | None) -> Checkout | None:
    main = discovery.checkout_at(Path(binding.path)) if binding else None
    return main if binding and _id_of(main) == binding.repository else None


def mark_worktree_folder(folder: Path, project: str) -> None:
    if files.read_record(folder / OWNER_FILE, str) != project:
        with locked(files.private_folder(folder) / ".lock"):
            files.write_record(folder / OWNER_FILE, project)


def worktree_folder_around(here: Path) -> tuple[Path, str] | None:
    """The folder of our worktrees that this path is in, and its project. The worktree itself may be gone."""
    for folder in (here, *here.parents):
        if project := files.read_record(folder / OWNER_FILE, str):
            return folder, project
    return None


def named_folder(name: str) -> Path:
    if name in RESERVED or not re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", name):
        raise QueueError(
            "bad_project", f"{name!r} is not a project name.", "use a plain name, without slashes"
        )
    return files.home() / name


def find(main: Checkout) -> Path | None:
    """The repository's queue, if it has one."""
    usual = files.home() / main.top.name
    own_id = _id_of(main)
    if binding_of(usual) == Binding(own_id or "", str(main.top)):
        return usual
    bindings = {folder: binding_of(folder) for folder in (usual, *sorted(files.home().glob("*/")))}
    unnamed = {
        folder: binding for folder, binding in bindings.items() if binding and not binding.named
    }
    for folder, binding in unnamed.items():
        if binding == Binding(own_id or "", str(main.top)):
            return folder
    for folder, binding in unnamed.items():
        moved_here = binding.repository == own_id and not bound_checkout(binding)
        if moved_here or (own_id is None and binding.path == str(main.top)):
            return _rebind(folder, main, moved_here)
    if bindings[usual] is None and (usual / "queue.json").exists():
        return _rebind(usual, main, moved=False)
    return None


def _rebind(folder: Path, main: Checkout, moved: bool) -> Path:
    if moved:
        from agent_queue.git.command import Git

        moved_along = [
            str(path) for path in main.top.glob(".worktrees/*/") if (path / ".git").is_file()
        ]
        Git(main.top).attempt("worktree", "repair", *moved_along)
    with locked(files.home() / ".lock"):
        _bind(folder, main)
    return folder


def create(main: Checkout | None, folder: Path | None) -> Path:
    """Make the named folder, or else one for this repository."""
    with locked(files.private_folder(files.home()) / ".lock"):
        if folder:
            if main and not binding_of(files.private_folder(folder)):
                _bind(folder, main, named=folder.name != main.top.name)
            return files.private_folder(folder)
        assert main is not None
        name = main.top.name if main.top.name not in RESERVED else "project"
        number = 1
        while True:
            folder = files.home() / (name if number == 1 else f"{name}-{number}")
            binding = binding_of(folder)
            if binding is None or (binding.repository, binding.path) == (
                _id_of(main),
                str(main.top),
            ):
                _bind(files.private_folder(folder), main)
                return folder
            number += 1


def _bind(folder: Path, main: Checkout, named: bool = False) -> None:
    own_id = _id_of(main)
    others = (binding_of(each) for each in files.home().glob("*/"))
    is_copy = any(
        each and each.repository == own_id and bound_checkout(each) not in (None, main)
        for each in others
    )
    if own_id is None or is_copy:
        own_id = os.urandom(8).hex()
        (main.common_dir / "agent-queue").mkdir(exist_ok=True)
        files.write_record(main.common_dir / "agent-queue" / "id", own_id, durable=True)
    files.write_record(
        folder / "repository.json", Binding(own_id, str(main.top), named), durable=True
    )
