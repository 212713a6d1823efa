"""Where our worktrees are made, and the names that go with them."""

from pathlib import Path
from typing import IO

from agent_queue.core.errors import QueueError
from agent_queue.core.text import digest
from agent_queue.service.project import registry
from agent_queue.service.project.identity import Identity
from agent_queue.system import files, settings
from agent_queue.system.locks import try_lock


class WorktreeFolder:
    """Gives the paths, locks and branch names of one project's worktrees."""

    def __init__(self, identity: Identity, chosen: str | None) -> None:
        self._identity = identity
        self.folder = _outside_the_checkout(identity, chosen)

    def path(self, name: str) -> Path:
        """Return the path for a worktree of this name, and mark its folder as this project's."""
        registry.mark_worktree_folder(self.folder, self._identity.name)
        return self.folder / name

    def lock(self, name: str) -> Path:
        """Return the lock that the user of this worktree holds. A worker has its claim instead."""
        return files.private_folder(self._identity.folder / "runs") / f"{name}.lock"

    def take_free(self, kind: str) -> tuple[str, IO[bytes]]:
        """Lock the first unused worktree of this kind, and return its name and the held lock."""
        number = 1
        while True:
            name = f"{kind}-{number}"
            if lock := try_lock(self.lock(name)):
                return name, lock
            number += 1

    def slot_branch(self, number: int) -> str:
        """Return the name of a slot's branch, which must differ among a repository's queues."""
        branch = f"agent-queue/slot-{number}"
        binding = registry.binding_of(self._identity.folder)
        if binding and binding.named:
            return f"{branch}.{digest(self._identity.name)}"
        return branch


def _outside_the_checkout(identity: Identity, chosen: str | None) -> Path:
    """Return the folder for worktrees: the chosen one, or else one under the home.

    It is never inside the checkout, where tools in a worktree would find the checkout's packages,
    and the reverse.
    """
    root = identity.require_main().top
    if chosen:
        folder = (root / Path(chosen).expanduser() / identity.name).resolve()
        if folder.is_relative_to(root):
            message = f"The setting `worktrees` names {chosen}, which is inside the checkout."
            hint = f"name a folder outside it in {settings.FILE_NAME}"
            raise QueueError("bad_settings", message, hint)
        return folder

    folder = (files.home() / identity.name / "worktrees").resolve()
    if folder.is_relative_to(root):
        return root.with_name(f"{root.name}-worktrees") / identity.name
    return folder
