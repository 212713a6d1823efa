"""What differs on macOS. No other module asks which system this is.

Each function asks `is_macos` when it is called, so a test on Linux can replace that one function.
"""

import fcntl
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.core.text import folded

# Python has no names for these constants of macOS.
_F_FULLFSYNC = 51
_CS_DARWIN_USER_TEMP_DIR = 65537
_CS_DARWIN_USER_CACHE_DIR = 65538


def is_macos() -> bool:
    return sys.platform == "darwin"


def is_linux() -> bool:
    return sys.platform == "linux" and not is_macos()


def keychain_places(env: Mapping[str, str]) -> list[Path]:
    """Return the folders that a program must write to save a login in the keychain.

    There are none on Linux. A preset names them among the `folders` of its state.
    """
    if not is_macos():
        return []
    # A save writes a new file beside the keychain and renames it, so the one file is not enough.
    return [Path(env.get("HOME") or Path.home(), "Library/Keychains")]


def user_temporary_folders() -> list[str]:
    """Return the folders under /var/folders that Apple's programs use, whatever TMPDIR says.

    Among those programs are `mktemp`, the shims for `git` and `cc`, and the keychain's library.
    """
    if not is_macos():
        return []
    found = []
    for name in (_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR):
        with suppress(OSError, ValueError):
            if folder := os.confstr(name):
                found.append(os.path.realpath(folder))
    return found


def as_on_disk(path: Path) -> Path:
    """Return an absolute path with each name spelt as its folder lists it.

    APFS finds a file by any case and Unicode form of its name, and `resolve` keeps what was typed.
    """
    if not is_macos():
        return path
    found = Path(path.anchor)
    for name in path.parts[1:]:
        found /= _listed_name(found, name)
    return found


def _listed_name(folder: Path, name: str) -> str:
    """Return the name under which the folder lists this entry, or the given one if it has none."""
    with suppress(OSError):
        if os.path.lexists(folder / name) and name not in (listed := os.listdir(folder)):
            return next((each for each in listed if folded(each) == folded(name)), name)
    return name


@contextmanager
def kept_awake() -> Iterator[bool]:
    """Keep a Mac from sleeping for want of input, and yield whether that is being done."""
    keeper = _start_caffeinate()
    try:
        yield keeper is not None
    finally:
        if keeper:
            keeper.terminate()
            keeper.wait()


def _start_caffeinate() -> subprocess.Popen[bytes] | None:
    """Start a `caffeinate` that ends with this process, even if this one is killed."""
    if not is_macos() or not (program := shutil.which("caffeinate")):
        return None
    with suppress(OSError):
        # It has its own session, since a run goes on for a while after the first Ctrl-C.
        return subprocess.Popen(
            [program, "-i", "-w", str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return None


def sync(descriptor: int) -> None:
    """Wait until what was written to this file is on the disk."""
    if is_macos():  # Its fsync stops at the drive's cache.
        with suppress(OSError):  # as on a network volume
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
    os.fsync(descriptor)


def peak_bytes(usage: resource.struct_rusage) -> int:
    """Return the peak memory of a usage, which macOS counts in bytes and Linux in kilobytes."""
    if is_macos():
        return usage.ru_maxrss
    return usage.ru_maxrss * 1024


def usable_cores() -> int:
    """Return how many cores this process may use. Only Linux can limit it to some of them."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
