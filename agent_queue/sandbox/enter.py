"""The start of a sandboxed command on Linux.

It runs in a bare interpreter, so it imports only the standard library.
"""

import json
import os
import signal
import sys
from typing import NoReturn

from agent_queue.sandbox import kernel, landlock
from agent_queue.sandbox.access import Access

CANNOT_RUN = 126


def main() -> NoReturn:
    """Enter the sandbox, and run a command in it.

    The arguments are Landlock's version, the `Access` as JSON, and then the command.
    """
    interface = int(sys.argv[1])
    access = Access(*json.loads(sys.argv[2]))
    argv = sys.argv[3:]

    def start() -> NoReturn:
        # Python ignores these, and a command would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        landlock.restrict(access, interface)
        try:
            os.execvp(argv[0], argv)
        except OSError as error:
            print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
            os._exit(CANNOT_RUN)

    kernel.give_up_privileges()
    if interface >= landlock.SOCKETS:
        start()

    # An older Landlock cannot guard Unix sockets.
    from agent_queue.sandbox import socket_guard

    socket_guard.run_guarded(start, [*access.writable, landlock.SHARED_MEMORY, *landlock.SERVICES])
