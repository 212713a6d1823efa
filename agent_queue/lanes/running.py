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


def timed(turn: Turn, run: Callable[[], Ending]) -> Ending:
    began = time.monotonic()
    return _logged(turn, run(), began)


def in_the_open(argv: Sequence[str], cwd: Path | None, timeout: float, turn: Turn) -> Ending:
    """The command shares our terminal, streams and process group."""
    began, timed_out = time.monotonic(), threading.Event()
    started: list[processes.Job] = []
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        if started and not (number in (signal.SIGINT, signal.SIGQUIT) and _is_in_foreground()):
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
    return _logged(
        turn, Ending(code, timed_out.is_set(), stopped=bool(received) and code != 0), began
    )


def _is_in_foreground() -> bool:
    """Then the terminal has sent its signal to the command as well."""
    with suppress(OSError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return False


def _logged(turn: Turn, ending: Ending, began: float) -> Ending:
    event = "task_completed"
    if ending.timed_out:
        event = "task_timeout"
    elif ending.stopped:
        event = "task_cancelled"
    turn.log(event, exit_code=ending.code, duration_seconds=round(time.monotonic() - began, 3))
    return ending
