"""File locks. The kernel frees them when their holder dies, so liveness never rests on a PID."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import portalocker

from agent_queue.core.errors import QueueError


def _open(path: Path) -> IO[bytes]:
    """Open a lock file for writing, without which NFS would refuse an exclusive lock."""
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "rb")


def _lock(file: IO[bytes], path: Path, flags: portalocker.LockFlags) -> None:
    """Lock the open file. If its file system has no locks, close it and say so."""
    try:
        portalocker.lock(file, flags)
    except portalocker.AlreadyLocked:
        raise
    except portalocker.LockException as error:
        file.close()
        message = f"The file system cannot lock {path}: {error.__cause__ or error}."
        hint = "keep that folder on a local disk. AGENT_QUEUE_HOME moves the queues"
        raise QueueError("no_locks", message, hint) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock for the block, and wait for it in the kernel, since polling starves.

    The file is never deleted, because that would let a second holder in.
    """
    with waited_for(path):
        yield


@contextmanager
def shared(path: Path) -> Iterator[None]:
    """Hold the lock together with any others who only share it."""
    with _open(path) as file:
        _lock(file, path, portalocker.LOCK_SH)
        yield


def waited_for(path: Path) -> IO[bytes]:
    """Wait for the lock, and return a file that holds it until it is closed."""
    file = _open(path)
    _lock(file, path, portalocker.LOCK_EX)
    return file


def try_lock(path: Path) -> IO[bytes] | None:
    """Return a file that holds the lock until it is closed, or None if someone has the lock."""
    file = _open(path)
    try:
        _lock(file, path, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        file.close()
        return None
    return file


def is_locked(path: Path) -> bool:
    """Return whether someone holds this lock exclusively."""
    try:
        with suppress(FileNotFoundError), open(path, "rb") as file:
            _lock(file, path, portalocker.LOCK_SH | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return True
    return False


def await_release(path: Path) -> None:
    """Wait until nobody holds this lock exclusively."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        _lock(file, path, portalocker.LOCK_SH)
