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
    audit_id: int
    seccomp: int
    connect: int


MACHINES = {"x86_64": Machine(0xC000003E, 317, 42), "aarch64": Machine(0xC00000B7, 277, 203)}
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_FILTER, _WITH_LISTENER, _CONTINUE = 1, 8, 1
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_SET_CHILD_SUBREAPER = 36
_REQUEST = struct.Struct("QIIiIQ6Q")
_DESKTOP = (b"\0/tmp/.X11-unix", b"\0/tmp/dbus", b"\0/tmp/.ICE-unix")


def run_guarded(start: Callable[[], NoReturn], allowed: list[str]) -> NoReturn:
    """Call `start` in a child, and end as it does."""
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
    os._exit(code if code >= 0 else 128 - code)


def _install_filter() -> int:
    machine = MACHINES[os.uname().machine]
    # Each step is an operation, the steps to skip if it holds, those to skip if not, and a value.
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 6, machine.audit_id),
        (_LOAD, 0, 0, 0),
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
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        with suppress(OSError):  # the caller has been interrupted
            request = ctypes.create_string_buffer(_REQUEST.size)
            kernel.call("ioctl", listener, _RECEIVE, request)
            number, pid, _, _, _, _, _, pointer, length, *_ = _REQUEST.unpack(request.raw)
            error, flags = (
                (0, _CONTINUE)
                if _may_connect(pid, pointer, length, allowed)
                else (-errno.EACCES, 0)
            )
            kernel.call("ioctl", listener, _SEND, struct.pack("QqiI", number, 0, error, flags))


def _may_connect(pid: int, pointer: int, length: int, allowed: list[str]) -> bool:
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), min(length, 128), pointer)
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
