"""Whether the sandbox holds on this machine, found by trying it on files of our own."""

import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_queue.core.text import line_end
from agent_queue.sandbox.access import Access
from agent_queue.sandbox.wrapping import BARE_PYTHON, wrapped
from agent_queue.system import platform

_PROBE = """
import _socket, os

def works(action):
    try:
        action()
    except OSError:
        return False
    return True

open("inside/made", "w").close()
open("outside").close()
open("closed/above/shown/file").close()
os.listdir("closed")
os.listdir("closed/above")
open("linkless/made", "w").close()
os.mkdir("locks/lock")
os.rmdir("locks/lock")
escapes = {
    "a write": lambda: open("outside", "a"),
    "truncating a file": lambda: os.truncate("outside", 0),
    "reading a hidden file": lambda: open("hidden"),
    "reading beside a readable folder": lambda: open("closed/above/file"),
    "a link among the lanes": lambda: os.symlink("made", "linkless/link"),
    "a file among a CLI's locks": lambda: open("locks/file", "w"),
    "a connection to a socket": lambda: _socket.socket(_socket.AF_UNIX).connect("socket"),
}
print(" or ".join(name for name, action in escapes.items() if works(action)))
"""


def fault() -> str | None:
    """Return why the sandbox does not hold on this machine, or None if it does."""
    if platform.is_linux():
        from agent_queue.sandbox import landlock

        if landlock.version() < landlock.TRUNCATING:
            return "it needs Linux 6.2 or later, with Landlock enabled"

    try:
        probe = _run_probe()
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"it cannot start: {error}"
    if probe.returncode:
        return f"it cannot start: {line_end(probe.stderr, 200)}"
    if escapes := probe.stdout.strip():
        return f"it does not stop {escapes}"
    return None


def _run_probe() -> subprocess.CompletedProcess[str]:
    """Run a sandboxed script that tries forbidden things in a new folder, and names what works."""
    # Not in TMPDIR, which may be too long a path for a socket.
    with TemporaryDirectory(dir="/tmp") as name, socket.socket(socket.AF_UNIX) as server:
        folder = Path(name).resolve()
        for place in ("inside", "linkless", "locks", "closed/above/shown"):
            (folder / place).mkdir(parents=True)
        for file in ("outside", "hidden", "closed/above/file", "closed/above/shown/file"):
            (folder / file).touch()
        server.bind(str(folder / "socket"))
        server.listen()

        access = Access(
            writable=[str(folder / "inside")],
            hidden=[str(folder / "hidden"), str(folder / "closed")],
            readable=[str(folder / "closed/above/shown")],
            linkless=[str(folder / "linkless")],
            lock_parents=[str(folder / "locks")],
        )
        argv = wrapped([*BARE_PYTHON, "-c", _PROBE], access)
        return subprocess.run(
            argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
