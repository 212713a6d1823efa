"""Which folder under the home holds a repository's queue.

A repository carries a random id in its git folder, and each queue records the id and path that it
belongs to. So a moved repository finds its queue again, and a namesake or a copy gets its own.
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
    """Ties a queue's folder to the id and the path of its repository."""

    repository: str
    path: str
    named: bool = False  # chosen with --project, and found only that way


def binding_of(folder: Path) -> Binding | None:
    """Return the repository that the queue in this folder is bound to, if any."""
    return files.read_record(folder / "repository.json", Binding)


def _id_of(main: Checkout) -> str | None:
    """Return the random id that we have given this repository, if it has one yet."""
    return files.read_record(main.common_dir / "agent-queue" / "id", str)


def bound_checkout(binding: Binding | None) -> Checkout | None:
    """Return the checkout at the binding's path, if it is still the same repository."""
    if binding is None:
        return None
    main = discovery.checkout_at(Path(binding.path))
    if main and _id_of(main) == binding.repository:
        return main
    return None


def mark_worktree_folder(folder: Path, project: str) -> None:
    """Record in a folder of worktrees which project they belong to."""
    if files.read_record(folder / OWNER_FILE, str) != project:
        with locked(files.private_folder(folder) / ".lock"):
            files.write_record(folder / OWNER_FILE, project)


def worktree_folder_around(here: Path) -> tuple[Path, str] | None:
    """Return the folder of our worktrees that this path is in, and the name of its project.

    The worktree itself may be gone.
    """
    for folder in (here, *here.parents):
        if project := files.read_record(folder / OWNER_FILE, str):
            return folder, project
    return None


def named_folder(name: str) -> Path:
    """Return the folder for the project of this name, and refuse a name that is not plain."""
    if name in RESERVED or not re.fullmatch(r"[^/\\\x00-\x1f]{1,100}", name):
        message = f"{name!r} is not a project name."
        raise QueueError("bad_project", message, "use a plain name, without slashes")
    return files.home() / name


def find(main: Checkout) -> Path | None:
    """Return the folder of the repository's queue, if it has one, and follow it after a move."""
    usual = files.home() / main.top.name
    own_id = _id_of(main)
    exact = Binding(own_id or "", str(main.top))
    if binding_of(usual) == exact:
        return usual

    bindings = {folder: binding_of(folder) for folder in (usual, *sorted(files.home().glob("*/")))}
    for folder, binding in bindings.items():
        if binding == exact:
            return folder

    for folder, binding in bindings.items():
        if binding is None or binding.named:
            continue
        if binding.repository == own_id and _has_moved(binding, main):
            _repair_worktrees(main)
            return _rebind(folder, main)
        if own_id is None and binding.path == str(main.top):  # It was cloned again in its place.
            return _rebind(folder, main)

    if bindings[usual] is None and (usual / "queue.json").exists():
        return _rebind(usual, main)
    return None


def _has_moved(binding: Binding, main: Checkout) -> bool:
    """Return whether this checkout is the bound one under a new path, and not a copy of it.

    The old path may still lead here, through a link or on a disk that ignores case.
    """
    bound = bound_checkout(binding)
    return bound is None or bound.top.samefile(main.top)


def _repair_worktrees(main: Checkout) -> None:
    """Link a moved repository to its worktrees again, including those that moved inside it."""
    from agent_queue.git.command import Git

    inside = main.top.glob(".worktrees/*/")
    moved_along = [str(path) for path in inside if (path / ".git").is_file()]
    Git(main.top).attempt("worktree", "repair", *moved_along)


def _rebind(folder: Path, main: Checkout) -> Path:
    """Bind an existing queue to this repository, and return its folder."""
    with locked(files.home() / ".lock"):
        _bind(folder, main)
    return folder


def create(main: Checkout | None, folder: Path | None) -> Path:
    """Make the named queue folder, or else one for this repository, and return it."""
    with locked(files.private_folder(files.home()) / ".lock"):
        if folder:
            files.private_folder(folder)
            if main and not binding_of(folder):
                _bind(folder, main, named=folder.name != main.top.name)
            return folder

        assert main is not None
        folder = _free_folder(main)
        _bind(files.private_folder(folder), main)
        return folder


def _free_folder(main: Checkout) -> Path:
    """Return the first of NAME, NAME-2 and so on that no other repository's queue is in."""
    name = "project" if main.top.name in RESERVED else main.top.name
    folder = files.home() / name
    number = 1
    while binding := binding_of(folder):
        if binding.repository == _id_of(main) and binding.path == str(main.top):
            break
        number += 1
        folder = files.home() / f"{name}-{number}"
    return folder


def _bind(folder: Path, main: Checkout, named: bool = False) -> None:
    """Bind the queue to the repository, which gets a new id if it has none or is a copy."""
    own_id = _id_of(main)
    if own_id is None or _is_copy(main, own_id):
        own_id = os.urandom(8).hex()
        (main.common_dir / "agent-queue").mkdir(exist_ok=True)
        files.write_record(main.common_dir / "agent-queue" / "id", own_id, durable=True)

    binding = Binding(own_id, str(main.top), named)
    files.write_record(folder / "repository.json", binding, durable=True)


def _is_copy(main: Checkout, own_id: str) -> bool:
    """Return whether some queue is bound to another checkout that carries the same id."""
    for folder in files.home().glob("*/"):
        binding = binding_of(folder)
        if binding and binding.repository == own_id and bound_checkout(binding) not in (None, main):
            return True
    return False
