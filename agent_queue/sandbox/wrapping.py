"""A command line that runs another in this system's sandbox."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from agent_queue.sandbox import seatbelt
from agent_queue.sandbox.access import Access
from agent_queue.system import platform

# With -I and -S, nothing from the worktree or the environment runs before the sandbox is up.
BARE_PYTHON = (sys.executable, "-I", "-S")
_ENTER = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    "from agent_queue.sandbox.enter import main; main()"
)


def wrapped(argv: Sequence[str], access: Access, interface: int | None = None) -> list[str]:
    """Return a command line that runs `argv` in the sandbox, with only this access.

    `interface` is a version of Landlock to keep to, in place of the kernel's newest.
    """
    if platform.is_macos():
        return [seatbelt.PROGRAM, "-p", seatbelt.profile(access), *argv]
    from agent_queue.sandbox import landlock

    packages = str(Path(__file__).parents[2])
    version = str(interface or landlock.version())
    return [*BARE_PYTHON, "-c", _ENTER, packages, version, json.dumps(access), *argv]
