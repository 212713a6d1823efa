"""Landlock, which any user may apply to their own processes. https://docs.kernel.org/userspace-api/landlock.html"""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress

from agent_queue.sandbox import kernel
from agent_queue.sandbox.access import Access, is_within

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1

WRITE_FILE, READ_FILE, REMOVE_DIR, REMOVE_FILE = 1 << 1, 1 << 2, 1 << 4, 1 << 5
MAKE_CHAR, MAKE_DIR, MAKE_REG, MAKE_SOCK, MAKE_FIFO, MAKE_BLOCK, MAKE_SYM = (
    1 << bit for bit in range(6, 13)
)
REFER, TRUNCATE, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
_ON_FILES = WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX
_MAKING = MAKE_DIR | MAKE_REG | MAKE_SOCK | MAKE_FIFO | MAKE_SYM
_WRITING = WRITE_FILE | TRUNCATE | REMOVE_DIR | REMOVE_FILE | REFER | RESOLVE_UNIX | _MAKING
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

# The versions of its interface that first guard each of these.
TRUNCATING, SCOPES, SOCKETS = 3, 6, 9

DEVICES = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
]
SHARED_MEMORY = "/dev/shm"
# Host names, user names and syslog.
SERVICES = [
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/nscd",
    "/run/systemd/journal",
    "/var/lib/sss/pipes",
]


def version() -> int:
    with suppress(OSError):
        return kernel.call("syscall", _CREATE_RULESET, None, 0, 1)
    return 0


def restrict(access: Access, interface: int) -> None:
    """This process, and all that it starts."""
    handled = _WRITING | READ_FILE | MAKE_CHAR | MAKE_BLOCK
    if interface < SOCKETS:
        handled &= ~RESOLVE_UNIX
    attributes = struct.pack(
        "QQQ", handled, 0, _SIGNALS_AND_ABSTRACT_SOCKETS if interface >= SCOPES else 0
    )
    ruleset = kernel.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    rules = [
        ([*access.writable, *DEVICES, SHARED_MEMORY], _WRITING),
        (access.linkless, _WRITING & ~MAKE_SYM),
        (access.lock_parents, MAKE_DIR | REMOVE_DIR),
        (SERVICES, RESOLVE_UNIX),
    ]
    for top in ("/", *access.readable, *access.writable, *access.linkless):
        below = [path for path in access.hidden if path != top and is_within(path, [top])]
        rules.append((list(_all_but(top, below)), READ_FILE))
    for paths, rights in rules:
        for path in paths:
            _allow(ruleset, path, rights & handled)
    kernel.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _all_but(path: str, hidden: list[str]) -> Iterator[str]:
    """Landlock has no exceptions, so a folder that holds something hidden is allowed entry by entry."""
    below = [each for each in hidden if is_within(each, [path])]
    if not below:
        yield path
    elif path not in below:
        with suppress(OSError):
            for entry in os.scandir(path):
                if not entry.is_symlink():
                    yield from _all_but(entry.path, below)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _ON_FILES
    with suppress(OSError):  # it stays refused
        kernel.call(
            "syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0
        )
    os.close(descriptor)
