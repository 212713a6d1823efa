"""Where our worktrees are made, and the names that go with them."""

from itertools import count
from pathlib import Path
from typing import IO

from agent_queue.core.errors import QueueError
from agent_queue.core.text import digest
from agent_queue.service.project import registry
from agent_queue.service.project.identity import Identity
from agent_queue.system import files, settings
from agent_queue.system.locks import try_lock


class WorktreeFolder:
    def __init__(self, identity: Identity, chosen: str | None) -> None:
        self._identity = identity
        self.folder = _outside_the_checkout(identity, chosen)

    def path(self, name: str) -> Path:
        registry.mark_worktree_folder(self.folder, self._identity.name)
        return self.folder / name

    def lock(self, name: str) -> Path:
        """Held by whoever is using the worktree of this name. A task's worktree has its claim instead."""
        return files.private_folder(self._identity.folder / "runs") / f"{name}.lock"

    def take_free(self, kind: str) -> tuple[str, IO[bytes]]:
        """Return the name of the first worktree of this kind that nobody is using, with its lock held."""
        names = (f"{kind}-{number}" for number in count(1))
        return next((name, lock) for name in names if (lock := try_lock(self.lock(name))))

    def slot_branch(self, number: int) -> str:
        """A repository may have several queues, whose branches must not collide."""
        binding = registry.binding_of(self._identity.folder)
        suffix = f".{digest(self._identity.name)}" if binding and binding.named else ""
        return f"agent-queue/slot-{number}{suffix}"


def _outside_the_checkout(identity: Identity, chosen: str | None) -> Path:
    """Inside it, tools in a worktree would find the checkout's packages, and the reverse."""
    root = identity.require_main().top
    if chosen:
        folder = (root / Path(chosen).expanduser() / identity.name).resolve()
        if folder.is_relative_to(root):
            message = f"The setting `worktrees` names {chosen}, which is inside the checkout."
            raise QueueError(
                "bad_settings", message, f"name a folder outside it in {settings.FILE_NAME}"
            )
        return folder
    folder = (files.home() / identity.name / "worktrees").resolve()
    return (
        root.with_name(f"{root.name}-worktrees") / identity.name
        if folder.is_relative_to(root)
        else folder
    )
