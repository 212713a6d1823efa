"""Whether the sandbox holds on this machine, found by trying it on files of our own."""

import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_queue.core.text import line_end
from agent_queue.sandbox.access import Access
from agent_queue.sandbox.wrapping import BARE_PYTHON, wrapped

_TRIAL = """
import _socket, os

def works(action):
    try:
        action()
    except OSError:
        return False
    return True

open("inside/made", "w").close()
open("outside").close()
escapes = {
    "a write": lambda: open("outside", "a"),
    "truncating a file": lambda: os.truncate("outside", 0),
    "reading a hidden file": lambda: open("hidden"),
    "a connection to a socket": lambda: _socket.socket(_socket.AF_UNIX).connect("socket"),
}
print(" or ".join(name for name, action in escapes.items() if works(action)))
"""


def fault() -> str | None:
    """None if it holds."""
    if sys.platform == "linux":
        from agent_queue.sandbox import landlock

        if landlock.version() < landlock.TRUNCATING:
            return "it needs Linux 6.2 or later, with Landlock enabled"
    try:
        trial = _try()
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"it cannot start: {error}"
    if trial.returncode:
        return f"it cannot start: {line_end(trial.stderr, 200)}"
    return f"it does not stop {trial.stdout.strip()}" if trial.stdout.strip() else None


def _try() -> subprocess.CompletedProcess[str]:
    # Not in TMPDIR, which may be too long a path for a socket.
    with TemporaryDirectory(dir="/tmp") as name, socket.socket(socket.AF_UNIX) as server:
        folder = Path(name).resolve()
        (folder / "inside").mkdir()
        (folder / "outside").touch()
        (folder / "hidden").touch()
        server.bind(str(folder / "socket"))
        server.listen()
        access = Access([str(folder / "inside")], [str(folder / "hidden")], [], [], [])
        argv = wrapped([*BARE_PYTHON, "-c", _TRIAL], access)
        return subprocess.run(
            argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
