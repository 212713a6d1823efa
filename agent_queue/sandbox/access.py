"""What a command may reach. Every path is absolute, with its links resolved."""

from collections.abc import Sequence
from typing import NamedTuple


class Access(NamedTuple):
    writable: list[str]  # with the sockets in them
    hidden: list[str]  # all else can be read
    readable: list[str]  # within what is hidden
    linkless: list[str]  # writable, except for making symbolic links: other programs write there
    lock_parents: list[str]  # in which folders may be made and removed, and nothing more
    socketless: Sequence[str] = ()  # writable, but other programs' sockets there stay closed


def is_within(path: str, folders: list[str]) -> bool:
    """Return whether the path is one of the folders, or is inside one."""
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)
