"""Kills whichever of our processes takes step number KILL_AT. The product itself has no hooks for this.

A step is anything that Python reports to audit hooks and that changes the world. With KILL_DELAY, the kill comes that
many seconds into the step, and takes the process's children with it.
"""

import os
import signal
import sys
import threading
from contextlib import suppress

STEPS = {
    "subprocess.Popen",
    "os.rename",
    "os.remove",
    "os.mkdir",
    "os.truncate",
    "shutil.rmtree",
    "fcntl.flock",
}


def die(children):
    os.write(killed, b"x")
    for child in psutil.Process().children(recursive=True) if children else ():
        with suppress(psutil.Error):
            child.kill()
    os.kill(os.getpid(), signal.SIGKILL)


def watch(event, arguments):
    if event in STEPS or (
        event == "open"
        and isinstance(arguments[2], int)
        and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    ):
        os.write(counter, b".")
        if os.lseek(counter, 0, os.SEEK_CUR) == int(os.environ["KILL_AT"]):
            if delay := float(os.environ["KILL_DELAY"]):
                threading.Timer(delay, die, [True]).start()
            else:
                die(False)


if "KILL_AT" in os.environ:
    import psutil

    counter, killed = (
        os.open(f"{os.environ['KILL_RECORD']}.{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for name in ("steps", "kills")
    )
    sys.addaudithook(watch)
