"""Which queue this is, and which repository it belongs to."""

import os
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.text import digest
from agent_queue.git.discovery import Checkout
from agent_queue.service.project import registry


class Identity(NamedTuple):
    """Names a queue, its folder and the main checkout of its repository, if it has one."""

    name: str
    folder: Path  # of the queue, under the home
    main: Checkout | None
    was_named: bool = False  # whether it was found by its name, and not by its repository

    def require_main(self) -> Checkout:
        """Return the main checkout, or raise if the queue has no repository."""
        if self.main is None:
            raise not_a_repository()
        return self.main

    def clone_id(self) -> str:
        """Return what tells this clone from the others that share its queue.

        It needs the host and the folder's binding, since host names repeat and disks are copied.
        """
        return f"{host_name()}/{digest(registry.binding_of(self.folder), self.folder)}"


def host_name() -> str:
    return os.environ.get("AGENT_QUEUE_HOST") or os.uname().nodename


def not_a_repository() -> QueueError:
    return QueueError(
        "not_a_repository", "This is not inside a git repository.", "cd into one, or: git init"
    )
