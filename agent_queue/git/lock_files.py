"""Git's lock files: waiting for a live owner, and clearing up after a dead one."""

import logging
import os
import re
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from agent_queue.git import discovery
from agent_queue.system.processes import UNREADABLE

log = logging.getLogger(__name__)

STALE_SECONDS = 3  # other programs, whose processes we cannot tell, hold one for an instant
WAIT_SECONDS = 30
_CLOCK_SLACK_SECONDS = 2  # A process's start time and a file's mtime are only roughly comparable.
# These may run for days, in a pager or an editor's background, and take no lock.
_READERS = {
    "log",
    "show",
    "diff",
    "blame",
    "grep",
    "cat-file",
    "fsmonitor--daemon",
    "credential-cache--daemon",
}


def named_in(complaint: str, checkout: discovery.Checkout | None) -> list[Path]:
    """Return the lock files that git's error message is about."""
    if found := re.search(r"Unable to create '(.+\.lock)': File exists", complaint):
        return [Path(found[1])]

    # With reftable, git does not say which.
    if checkout and "cannot lock references" in complaint:
        folders = (checkout.git_dir, checkout.common_dir)
        locks = [folder / "reftable" / "tables.list.lock" for folder in folders]
        return [lock for lock in locks if lock.exists()]
    return []


def outwait(lock: Path, repository: Path, may_remove: bool = True) -> bool:
    """Wait for a lock, and remove it if its owner is dead. Return False if it stays.

    `repository` is the common git folder.
    """
    deadline = time.monotonic() + WAIT_SECONDS
    with suppress(FileNotFoundError):
        seen = lock.stat()
        stale_at = min(seen.st_mtime, time.time()) + STALE_SECONDS
        while lock.stat().st_mtime_ns == seen.st_mtime_ns:
            is_old = time.time() >= stale_at
            if is_old and not may_have_owner(lock, repository):
                if may_remove and lock.stat().st_mtime_ns == seen.st_mtime_ns:
                    lock.unlink()
                    log.info("Removed %s: it is old, and no running git can own it", lock)
                return may_remove
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2 if is_old else 0.02)
    return True


def may_have_owner(lock: Path, repository: Path) -> bool:
    """Return whether a running git may hold this lock.

    A lock does not say whose it is, so any git in this repository that is older than it counts.
    """
    made_at = lock.stat().st_mtime
    for process in psutil.process_iter():
        with suppress(*UNREADABLE):
            if _is_git_since(process, made_at) and _may_write_in(process, repository):
                return True
    return False


def _is_git_since(process: psutil.Process, moment: float) -> bool:
    """Return whether the process is a living git that was already running at that moment."""
    name = process.name()
    if name != "git" and not name.startswith("git-"):
        return False
    if process.create_time() > moment + _CLOCK_SLACK_SECONDS:
        return False
    return process.status() != psutil.STATUS_ZOMBIE


def _may_write_in(process: psutil.Process, repository: Path) -> bool:
    """Return whether this git may take locks in the repository."""
    try:
        return not _only_reads(process.cmdline()) and _works_in(process, repository)
    except (OSError, SystemError):  # On macOS this passes, and a live lock must not be removed.
        return True


def _only_reads(argv: list[str]) -> bool:
    """Return whether this git command line has a subcommand that takes no lock."""
    for before, word in pairwise(argv):
        if before not in ("-c", "-C") and not word.startswith("-"):
            return word in _READERS
    return False


def _works_in(process: psutil.Process, repository: Path) -> bool:
    """Return whether the process's folder, arguments or GIT_DIR lead to this repository."""
    cwd = Path(process.cwd())
    checkout = discovery.find_checkout(cwd)
    if cwd.is_relative_to(repository) or (checkout and checkout.common_dir == repository):
        return True

    for word in (*process.cmdline(), process.environ().get("GIT_DIR", "")):
        path = word.removeprefix("--git-dir=")
        if path and Path(os.path.realpath(cwd / path)).is_relative_to(repository):
            return True
    return False
