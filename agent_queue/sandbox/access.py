"""What a command may reach. Every path is absolute, with its links resolved."""

from typing import NamedTuple


class Access(NamedTuple):
    writable: list[str]  # with the sockets in them
    hidden: list[str]  # all else can be read
    readable: list[str]  # within what is hidden
    linkless: list[str]  # writable, but for symbolic links: unconfined programs write there too
    lock_parents: list[str]  # in which folders may be made and removed, and nothing more


def is_within(path: str, folders: list[str]) -> bool:
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)
