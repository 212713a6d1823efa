"""Landlock, which any user may apply to their own processes.

See https://docs.kernel.org/userspace-api/landlock.html.
"""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress

from agent_queue.sandbox import kernel
from agent_queue.sandbox.access import Access, is_within

# The numbers of its system calls.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446

_ASK_VERSION = 1
_PATH_BENEATH = 1

# The rights that it can grant.
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
REMOVE_DIR = 1 << 4
REMOVE_FILE = 1 << 5
MAKE_CHAR = 1 << 6
MAKE_DIR = 1 << 7
MAKE_REG = 1 << 8
MAKE_SOCK = 1 << 9
MAKE_FIFO = 1 << 10
MAKE_BLOCK = 1 << 11
MAKE_SYM = 1 << 12
REFER = 1 << 13
TRUNCATE = 1 << 14
RESOLVE_UNIX = 1 << 16

_ON_FILES = WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX
_MAKING = MAKE_DIR | MAKE_REG | MAKE_SOCK | MAKE_FIFO | MAKE_SYM
_WRITING = WRITE_FILE | TRUNCATE | REMOVE_DIR | REMOVE_FILE | REFER | RESOLVE_UNIX | _MAKING
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

# The versions of its interface that first guard each of these.
TRUNCATING = 3
SCOPES = 6
SOCKETS = 9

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
    """Return the newest version of Landlock that the kernel has, or 0 if it has none."""
    with suppress(OSError):
        return kernel.call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    return 0


def restrict(access: Access, interface: int) -> None:
    """Limit this process, and all that it starts, to this access.

    `interface` is the version of Landlock to keep to.
    """
    handled = _WRITING | READ_FILE | MAKE_CHAR | MAKE_BLOCK
    if interface < SOCKETS:
        handled &= ~RESOLVE_UNIX
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if interface >= SCOPES else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = kernel.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    rules = [
        ([*access.writable, *DEVICES, SHARED_MEMORY], _WRITING),
        (access.linkless, _WRITING & ~MAKE_SYM),
        (list(access.socketless), _WRITING & ~RESOLVE_UNIX),
        (access.lock_parents, MAKE_DIR | REMOVE_DIR),
        (SERVICES, RESOLVE_UNIX),
    ]
    for top in ("/", *access.readable, *access.writable, *access.linkless, *access.socketless):
        below = [path for path in access.hidden if path != top and is_within(path, [top])]
        rules.append((list(_all_but(top, below)), READ_FILE))

    for paths, rights in rules:
        for path in paths:
            _allow(ruleset, path, rights & handled)
    kernel.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _all_but(path: str, hidden: list[str]) -> Iterator[str]:
    """Yield paths that together cover `path`, except for what is hidden in it.

    Landlock has no exceptions, so a folder that holds something hidden is allowed entry by entry.
    """
    below = [each for each in hidden if is_within(each, [path])]
    if not below:
        yield path
    elif path not in below:
        with suppress(OSError):
            for entry in os.scandir(path):
                if not entry.is_symlink():
                    yield from _all_but(entry.path, below)


def _allow(ruleset: int, path: str, rights: int) -> None:
    """Add a rule that grants these rights at and below a path, if that path exists."""
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _ON_FILES
    rule = struct.pack("=Qi", rights, descriptor)
    with suppress(OSError):  # The path then stays refused.
        kernel.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
    os.close(descriptor)
