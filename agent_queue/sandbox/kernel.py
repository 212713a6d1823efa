"""Calls into Linux that Python has no function for."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long

_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION = 0x20080522
# These are CAP_CHOWN to CAP_SETUID, and CAP_NET_BIND_SERVICE: what root needs for ordinary files
# and processes.
_HARMLESS_CAPABILITIES = 0b100_1111_1011

Argument = int | bytes | ctypes.Array[ctypes.c_char] | None


def call(function: str, *arguments: Argument) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    wide = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, function)(*wide)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def give_up_privileges() -> None:
    """Drop all but the harmless capabilities, so that not even sudo can get them back."""
    call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    held = ctypes.create_string_buffer(24)
    call("capget", bytes(header), held)

    # The low words of the effective, permitted and inheritable sets. Their high words become 0.
    low_words = (ctypes.c_uint32 * 3).from_buffer(held)
    kept = (ctypes.c_uint32 * 6)(*(word & _HARMLESS_CAPABILITIES for word in low_words))
    call("capset", bytes(header), bytes(kept))
