"""How a task list is named in the queue, and found on disk."""

from pathlib import Path

from agent_queue.git import discovery
from agent_queue.git.discovery import Checkout
from agent_queue.system import platform


def name_of(main: Checkout | None, path: Path) -> str:
    """Return the name under which the queue knows the list at this path.

    It is relative if the main checkout has the list, so that every worktree and machine means the
    same file. Otherwise it is absolute.
    """
    real = platform.as_on_disk(path.resolve())
    checkout = discovery.find_checkout(real.parent)
    if not checkout or not main or checkout.common_dir != main.common_dir:
        return str(real)

    relative = real.relative_to(checkout.top)
    if (main.top / relative).exists():
        return relative.as_posix()
    return str(real)


def path_of(main: Checkout | None, name: str) -> Path:
    """Return where the list of this name is on disk. A relative name is in the main checkout."""
    if main is None:
        return Path(name)
    return main.top / name
