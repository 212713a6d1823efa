"""Git's lock files: waiting for a live owner, and clearing up after a dead one."""

import os
import re
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from agent_queue.git import discovery

STALE_SECONDS = 3  # other programs, whose processes we cannot tell, hold one for an instant
WAIT_SECONDS = 30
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
    if found := re.search(r"Unable to create '(.+\.lock)': File exists", complaint):
        return [Path(found[1])]
    # With reftable, git does not say which.
    folders = checkout[1:] if checkout and "cannot lock references" in complaint else ()
    return [
        lock for folder in folders if (lock := folder / "reftable" / "tables.list.lock").exists()
    ]


def outwait(lock: Path, repository: Path, may_remove: bool = True) -> bool:
    """Wait for a lock, and remove it if its owner is dead. False if it stays. `repository` is the common git folder."""
    deadline = time.monotonic() + WAIT_SECONDS
    with suppress(FileNotFoundError):
        seen = lock.stat()
        stale_at = min(seen.st_mtime, time.time()) + STALE_SECONDS
        while lock.stat().st_mtime_ns == seen.st_mtime_ns:
            is_old = time.time() >= stale_at
            if is_old and not may_have_owner(lock, repository):
                if may_remove and lock.stat().st_mtime_ns == seen.st_mtime_ns:
                    lock.unlink()
                return may_remove
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2 if is_old else 0.02)
    return True


def may_have_owner(lock: Path, repository: Path) -> bool:
    """A lock does not say whose it is, so any git in this repository that is older than the lock counts."""
    made_at = lock.stat().st_mtime
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            is_git = re.fullmatch(r"git(-.*)?", process.info["name"] or "")
            if (
                not is_git
                or process.create_time() > made_at + 2
                or process.status() == psutil.STATUS_ZOMBIE
            ):
                continue
            if not _only_reads(process.cmdline()) and _works_in(process, repository):
                return True
    return False


def _only_reads(argv: list[str]) -> bool:
    words = [
        word
        for before, word in pairwise(argv)
        if before not in ("-c", "-C") and not word.startswith("-")
    ]
    return bool(words) and words[0] in _READERS


def _works_in(process: psutil.Process, repository: Path) -> bool:
    cwd = Path(process.cwd())
    checkout = discovery.find_checkout(cwd)
    if cwd.is_relative_to(repository) or (checkout and checkout.common_dir == repository):
        return True
    named = [
        word.removeprefix("--git-dir=")
        for word in (*process.cmdline(), process.environ().get("GIT_DIR", ""))
    ]
    return any(
        Path(os.path.realpath(cwd / word)).is_relative_to(repository) for word in named if word
    )
