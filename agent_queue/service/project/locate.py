"""Which project a command is about."""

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
    main, queue_here = _locate(at or discovery.working_directory())
    name = name or os.environ.get("AGENT_QUEUE_PROJECT") or queue_here
    if name:
        folder: Path | None = registry.named_folder(name)
        main = registry.bound_checkout(registry.binding_of(registry.named_folder(name))) or main
    elif main:
        folder = registry.find(main)
    else:
        raise not_a_repository()
    if not create and not (folder and folder.is_dir()):
        # For dry runs: a folder that does not exist reads as an empty queue.
        absent = Project(
            Identity(
                name or (main.top.name if main else ""), files.home() / ".none", main, bool(name)
            ),
            notify,
        )
        create = bool(
            absent.is_shared and absent.store.read().ledger.revision
        )  # another machine has made it
        if not create and must_exist:
            where = "in the database" if absent.is_shared else f"under {files.home()}"
            raise QueueError(
                "no_queue", f"There is no queue for {absent.name} {where}.", "agent-queue init"
            )
        if not create:
            return absent
    if folder is None or (create and not registry.binding_of(folder)):
        folder = registry.create(main, folder)
    project = Project(Identity(folder.name, folder, main, bool(name)), notify, reviewer=reviewer)
    decision_log.write_to(folder, project.secret_values)
    return project


def reopen(folder: Path) -> Project:
    """For our detached processes, which are told the queue's folder."""
    os.environ["AGENT_QUEUE_HOME"] = str(folder.parent)
    return open_project(folder.name, at=Path("/"))


def _locate(place: Path) -> tuple[Checkout | None, str | None]:
    """The main checkout, and the queue's name if the place belongs to one that is found only by name."""
    here = discovery.find_checkout(place)
    around = registry.worktree_folder_around(place)
    if around and not (
        here and here.top.is_relative_to(around[0])
    ):  # `done` has removed the worktree
        owner = around[1]
        main = registry.bound_checkout(registry.binding_of(files.home() / owner))
    else:
        marker = read_marker(here.top) if here and here.linked else None
        owner = marker.project if marker else ""
        main = checkout_facts.main_checkout(here) if here else None
    binding = registry.binding_of(files.home() / owner) if owner else None
    is_named = binding and binding.named and registry.bound_checkout(binding) == main
    return main, owner if is_named else None
