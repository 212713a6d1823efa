"""Finding the project that a command is about."""

import os
from pathlib import Path

from agent_queue.core.callbacks import Notify, ignore
from agent_queue.core.errors import QueueError
from agent_queue.git import checkout_facts, discovery
from agent_queue.git.discovery import Checkout
from agent_queue.git.marker import read_marker
from agent_queue.service.project import registry
from agent_queue.service.project.context import Project, Reviewer
from agent_queue.service.project.identity import Identity, not_a_repository
from agent_queue.system import decision_log, files


def open_project(
    name: str | None = None,
    *,
    create: bool = False,
    must_exist: bool = True,
    notify: Notify = ignore,
    at: Path | None = None,
    reviewer: Reviewer | None = None,
) -> Project:
    """Open the named project, or else the one around `at` or the working directory.

    A missing queue is made with `create`, and reads as empty without `must_exist`.
    """
    main, queue_here = _locate(at or discovery.working_directory())
    name = name or os.environ.get("AGENT_QUEUE_PROJECT") or queue_here
    folder: Path | None
    if name:
        folder = registry.named_folder(name)
        main = registry.bound_checkout(registry.binding_of(folder)) or main
    elif main:
        folder = registry.find(main)
    else:
        raise not_a_repository()

    if not create and not (folder and folder.is_dir()):
        absent = _without_folder(name, main, notify)
        if absent.is_shared and absent.store.read().ledger.revision:
            create = True  # Another machine has made the queue, so this one needs a folder too.
        elif must_exist:
            where = "in the database" if absent.is_shared else f"under {files.home()}"
            message = f"There is no queue for {absent.name} {where}."
            raise QueueError("no_queue", message, "agent-queue init")
        else:
            return absent

    if folder is None or (create and not registry.binding_of(folder)):
        folder = registry.create(main, folder)
    project = Project(Identity(folder.name, folder, main, bool(name)), notify, reviewer=reviewer)
    decision_log.write_to(folder, project.secret_values)
    return project


def _without_folder(name: str | None, main: Checkout | None, notify: Notify) -> Project:
    """Return a project for dry runs. Its folder does not exist, and so reads as an empty queue."""
    default_name = main.top.name if main else ""
    return Project(Identity(name or default_name, files.home() / ".none", main, bool(name)), notify)


def reopen(folder: Path) -> Project:
    """Open the project in one of our detached processes, which are told the queue's folder."""
    os.environ["AGENT_QUEUE_HOME"] = str(folder.parent)
    return open_project(folder.name, at=Path("/"))


def _locate(place: Path) -> tuple[Checkout | None, str | None]:
    """Return the place's main checkout, and its queue's name if that is found only by name."""
    main, owner = _main_and_owner(place)
    if not owner:
        return main, None

    binding = registry.binding_of(files.home() / owner)
    if binding and binding.named and registry.bound_checkout(binding) == main:
        return main, owner
    return main, None


def _main_and_owner(place: Path) -> tuple[Checkout | None, str | None]:
    """Return the place's main checkout, and the queue whose worktree it is in, if any."""
    here = discovery.find_checkout(place)
    if around := registry.worktree_folder_around(place):
        worktree_folder, owner = around
        if not here or not here.top.is_relative_to(worktree_folder):
            # `done` has removed the worktree, so only the folder above it can tell.
            return registry.bound_checkout(registry.binding_of(files.home() / owner)), owner

    if here is None:
        return None, None
    marker = read_marker(here.top) if here.linked else None
    main = checkout_facts.main_checkout(here)
    if marker is None:
        return main, None
    return main, marker.project
