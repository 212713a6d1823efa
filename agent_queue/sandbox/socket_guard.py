"""Keeping a command from Unix sockets, such as the SSH agent's, where Landlock is too old to.

A seccomp filter hands each `connect` to the command's parent, which reads the address and answers.
"""

import ctypes
import errno
import os
import select
import signal
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

from agent_queue.sandbox import kernel
from agent_queue.sandbox.access import is_within


class Machine(NamedTuple):
    """An architecture's id in seccomp, and its numbers for two system calls."""

    audit_id: int
    seccomp: int
    connect: int


MACHINES = {"x86_64": Machine(0xC000003E, 317, 42), "aarch64": Machine(0xC00000B7, 277, 203)}
_IO_URING_SETUP = 425
_FIRST_X32_CALL = 0x40000000

# The operations of a filter, and where it finds a call's number and architecture.
_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_RETURN = 0x06
_NUMBER_OFFSET = 0
_ARCHITECTURE_OFFSET = 4

# What a filter can return.
_ALLOW = 0x7FFF0000
_ASK = 0x7FC00000
_FAIL = 0x00050000

# The flags and requests of seccomp's interface.
_SET_FILTER = 1
_WITH_LISTENER = 8
_CONTINUE = 1
_RECEIVE = 0xC0502100
_SEND = 0xC0182101

_LONGEST_ADDRESS = 128
_SET_CHILD_SUBREAPER = 36
_REQUEST = struct.Struct("QIIiIQ6Q")  # struct seccomp_notif
_ANSWER = struct.Struct("QqiI")  # struct seccomp_notif_resp: id, value, error and flags
_DESKTOP = (b"\0/tmp/.X11-unix", b"\0/tmp/dbus", b"\0/tmp/.ICE-unix")


def run_guarded(start: Callable[[], NoReturn], allowed: list[str]) -> NoReturn:
    """Call `start` in a child that reaches Unix sockets only in `allowed`, and end as it does."""
    # Only an ancestor may read a process's memory, so orphans must stay ours.
    kernel.call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours, theirs = socket.socketpair()
    child = os.fork()
    if not child:
        listener = _install_filter()
        socket.send_fds(theirs, [b"."], [listener])
        os.close(listener)
        start()

    theirs.close()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):  # the child gets these itself
        signal.signal(number, signal.SIG_IGN)
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=_answer_all, args=(listener, allowed), daemon=True).start()

    ended, status = os.wait()
    while ended != child:
        ended, status = os.wait()
    code = os.waitstatus_to_exitcode(status)
    if code < 0:  # It was killed, which a shell reports as 128 plus the signal.
        code = 128 - code
    os._exit(code)


def _install_filter() -> int:
    """Make each `connect` of this process wait for an answer. Return where to answer."""
    machine = MACHINES[os.uname().machine]
    # Each step is an operation, the steps to skip if it holds, those to skip if not, and a value.
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_IF_EQUAL, 0, 6, machine.audit_id),
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_IF_AT_LEAST, 4, 0, _FIRST_X32_CALL),
        (_IF_EQUAL, 3, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 1, 0, machine.connect),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _ASK),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),  # the other ways to connect
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    return kernel.call("syscall", machine.seccomp, _SET_FILTER, _WITH_LISTENER, program)


def _answer_all(listener: int, allowed: list[str]) -> None:
    """Allow or refuse each `connect` that the filter hands over, until its processes are gone."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with suppress(OSError):  # the caller has been interrupted
            request = ctypes.create_string_buffer(_REQUEST.size)
            kernel.call("ioctl", listener, _RECEIVE, request)
            number, pid, _, _, _, _, _, pointer, length, *_ = _REQUEST.unpack(request.raw)
            if _may_connect(pid, pointer, length, allowed):
                answer = _ANSWER.pack(number, 0, 0, _CONTINUE)
            else:
                answer = _ANSWER.pack(number, 0, -errno.EACCES, 0)
            kernel.call("ioctl", listener, _SEND, answer)


def _may_connect(pid: int, pointer: int, length: int, allowed: list[str]) -> bool:
    """Read a socket address from a process's memory, and return whether it may connect there.

    Only Unix sockets are refused: those outside `allowed`, and the desktop's abstract ones.
    """
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), min(length, _LONGEST_ADDRESS), pointer)
    except (OSError, OverflowError):
        return False

    if address[:2] != struct.pack("H", socket.AF_UNIX):
        return True
    if address[2:3] == b"\0":  # an abstract socket, which has no path
        return not address[2:].startswith(_DESKTOP)

    name = os.fsdecode(address[2:].partition(b"\0")[0])
    if name.startswith("/proc/self/"):
        name = name.replace("self", str(pid), 1)
    return is_within(os.path.realpath(os.path.join(f"/proc/{pid}/cwd", name)), allowed)
