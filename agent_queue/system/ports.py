"""Ranges of ports for test servers, shared out between all projects of this user."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from agent_queue.system import files
from agent_queue.system.locks import try_lock

FIRST = 21000
WIDTH = 10


@contextmanager
def reserved() -> Iterator[int]:
    """Yield the first port of a range that nobody else is given meanwhile."""
    folder = files.private_folder(files.home() / ".ports")
    for port in count(FIRST, WIDTH):
        if lock := try_lock(folder / f"{port}.lock"):
            with lock:
                yield port
            return
