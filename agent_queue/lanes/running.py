"""Running a command in its turn, as if there were nothing around it."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from agent_queue.lanes.line import Turn
from agent_queue.system import processes
from agent_queue.system.processes import Ending

_PASSED_ON = (
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def timed(turn: Turn, run: Callable[[], Ending]) -> Ending:
    """Call `run`, and add its ending and duration to the lanes' history."""
    began = time.monotonic()
    return _logged(turn, run(), began)


def in_the_open(argv: Sequence[str], cwd: Path | None, timeout: float, turn: Turn) -> Ending:
    """Run a command in our own terminal, streams and process group, and pass it our signals."""
    began = time.monotonic()
    timed_out = threading.Event()
    started: list[processes.Job] = []
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        if not started:
            return
        # The terminal has sent these to the command as well.
        if number in _FROM_KEYBOARD and _is_in_foreground():
            return
        for process in started[0].members():
            with suppress(psutil.Error):
                process.send_signal(number)

    for number in _PASSED_ON:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)

    try:
        child, job = processes.start(
            argv, os.environ | turn.variables, turn.job_record, cwd=cwd, close_fds=False
        )
    except OSError as error:
        turn.log("task_error", error=error.strerror)
        raise
    started.append(job)
    for early in list(received):
        child.send_signal(early)

    def time_out() -> None:
        timed_out.set()
        job.end()

    timer = threading.Timer(timeout, time_out)
    timer.start()
    code = child.wait()
    timer.cancel()
    timer.join()
    if code < 0:  # what it started would otherwise run on into the next turn
        job.end()

    was_stopped = bool(received) and code != 0
    return _logged(turn, Ending(code, timed_out.is_set(), was_stopped), began)


def _is_in_foreground() -> bool:
    """Return whether our process group is the one that gets the terminal's signals."""
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return False


def _logged(turn: Turn, ending: Ending, began: float) -> Ending:
    """Add a command's ending and duration to the lanes' history, and return the ending."""
    event = "task_completed"
    if ending.timed_out:
        event = "task_timeout"
    elif ending.stopped:
        event = "task_cancelled"
    turn.log(event, exit_code=ending.code, duration_seconds=round(time.monotonic() - began, 3))
    return ending
