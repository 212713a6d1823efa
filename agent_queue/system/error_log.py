"""One log of unexpected errors for all our processes, with what a report of them needs."""

import os
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from agent_queue import __version__
from agent_queue.core.errors import QueueError, explained
from agent_queue.system import files

NAME = "errors.log"


def path() -> Path:
    return files.home() / NAME


def caught(error: Exception, doing: str) -> QueueError:
    """Return the error as users hear of it.

    One that we did not foresee is logged, and its hint leads to the log.
    """
    failure = explained(error)
    if isinstance(error, QueueError):
        return failure
    with suppress(OSError):  # the disk may be the trouble
        _append(error, doing)
        if failure.code == "internal":
            return QueueError(
                failure.code, failure.message, f"please report it, with the end of {path()}"
            )
    return failure


def _append(error: Exception, doing: str) -> None:
    """Add the error's traceback to the log, with the time and the versions in use."""
    import platform
    import subprocess

    git = subprocess.run("git --version", shell=True, capture_output=True, text=True).stdout.strip()
    versions = (
        f"agent-queue {__version__}, Python {platform.python_version()}, "
        f"{git}, {platform.platform()}"
    )
    moment = time.strftime("%Y-%m-%d %H:%M:%S")
    heading = f"{moment} {doing}, in process {os.getpid()} of {Path(sys.argv[0]).name}"
    trace = "".join(traceback.format_exception(error))

    files.private_folder(files.home())
    with files.open_log(path()) as log:
        log.write(f"{heading}\n{versions}\n{trace}\n".encode(errors="replace"))
