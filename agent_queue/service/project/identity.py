"""Which queue this is, and which repository it belongs to."""

import os
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.text import digest
from agent_queue.git.discovery import Checkout
from agent_queue.service.project import registry


class Identity(NamedTuple):
    name: str
    folder: Path  # of the queue, under the home
    main: Checkout | None
    was_named: bool = False

    def require_main(self) -> Checkout:
        if self.main is None:
            raise not_a_repository()
        return self.main

    def clone_id(self) -> str:
        """What tells us from the others that share a queue. Hosts' names repeat, and so do copied disks."""
        return f"{host_name()}/{digest(registry.binding_of(self.folder), self.folder)}"


def host_name() -> str:
    return os.environ.get("AGENT_QUEUE_HOST") or os.uname().nodename


def not_a_repository() -> QueueError:
    return QueueError(
        "not_a_repository", "This is not inside a git repository.", "cd into one, or: git init"
    )
