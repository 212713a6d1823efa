"""Child processes that can be found and ended again, even by our successor after a crash."""

import logging
import os
import resource
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil
from msgspec import Struct

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.system import files, platform

logger = logging.getLogger(__name__)  # In this module, `log` is where a command's output goes.

TAG_PREFIX = "AGENT_QUEUE_JOB_"
GRACE_SECONDS = 3
POLL_SECONDS = 0.25
_CLOCK_SLACK_SECONDS = 2  # The start time of a process is known only roughly.
_GIVE_UP_SECONDS = 30  # A process that outlasts SIGKILL so long is not ours, or is stuck.
_CHUNK_BYTES = 65536
_LAST_READS = 32
# On macOS, psutil now and then lets the last two out of `environ` and `cmdline`.
UNREADABLE = (psutil.Error, OSError, SystemError)
# Servers such as nginx and Redis leave their session and write over their environment. So on Linux
# a job is also marked by its limit on file locks, which every descendant inherits, and which the
# kernel does not enforce.
_CAN_MARK = (
    platform.is_linux() and psutil.Process().rlimit(psutil.RLIMIT_LOCKS)[1] == psutil.RLIM_INFINITY
)


class Job(Struct):
    """A tree of processes. Each inherits the tag, a variable that no other job has."""

    tag: str
    pid: int = 0
    started: float = 0
    folder: str = ""  # where it was started

    @staticmethod
    def new() -> "Job":
        return Job(TAG_PREFIX + os.urandom(8).hex())

    @property
    def mark(self) -> int:
        """Return a number that stands for the tag, and that is too large to limit anything."""
        return int(self.tag[-15:], 16) | 1 << 60

    def members(self) -> list[psutil.Process]:
        """Return the living processes that have the job's tag or session, and their descendants."""
        found = {}
        parents = {}
        owns_its_id = self._owns_its_id()
        earliest = self.started - _CLOCK_SLACK_SECONDS
        for process in psutil.process_iter():
            with suppress(*UNREADABLE):
                if process.pid == os.getpid() or process.create_time() < earliest:
                    continue
                parents[process] = process.ppid()
                if (owns_its_id and self._is_in_session(process)) or self._is_tagged(process):
                    found[process.pid] = process

        while True:
            children = {
                child.pid: child
                for child, parent in parents.items()
                if parent in found and child.pid not in found
            }
            if not children:
                return _living(list(found.values()))
            found |= children

    def _is_tagged(self, process: psutil.Process) -> bool:
        """Return whether the process has inherited this job's mark or variable."""
        if _CAN_MARK and process.rlimit(psutil.RLIMIT_LOCKS)[0] == self.mark:
            return True
        return self.tag in process.environ()

    def _owns_its_id(self) -> bool:
        """Return whether the first process's id still means this job.

        That process may have ended, since the kernel reuses no id that names a live session.
        """
        if not self.pid or psutil.boot_time() > self.started + _CLOCK_SLACK_SECONDS:
            return False
        with suppress(psutil.Error):
            created = psutil.Process(self.pid).create_time()
            return abs(created - self.started) < _CLOCK_SLACK_SECONDS
        return True

    def _is_in_session(self, process: psutil.Process) -> bool:
        """Return whether the process is the job's first, or works in its session and folder.

        The tag is not enough: a process may clear its environment, and macOS hides that of its own
        programs.
        """
        if process.pid == self.pid:
            return True
        with suppress(OSError):
            return os.getsid(process.pid) == self.pid and self._works_here(process)
        return False

    def _works_here(self, process: psutil.Process) -> bool:
        """Return whether the process works in the job's folder.

        Ids come round again, so a session alone could be a stranger's.
        """
        return bool(self.folder) and Path(process.cwd()).is_relative_to(self.folder)

    def end(self, is_spared: Callable[[psutil.Process], bool] | None = None) -> None:
        """End the job's processes, and wait until they are gone.

        SIGTERM comes first, so that git can remove its lock files.
        """
        deadline = time.monotonic() + GRACE_SECONDS
        while members := _without(self.members(), is_spared):
            if time.monotonic() < deadline:
                _send(members, signal.SIGTERM)
                survivors = _await_exit(members, deadline)
            else:
                _send(members, signal.SIGKILL)
                survivors = _await_exit(members, time.monotonic() + 1)
            _send(survivors, signal.SIGKILL)

            if time.monotonic() > deadline + _GIVE_UP_SECONDS:
                logger.info("Gave up on %d processes that SIGKILL does not end", len(survivors))
                return


def _send(processes: list[psutil.Process], number: int) -> None:
    """Send a signal to each of the processes that is still there."""
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _await_exit(processes: list[psutil.Process], until: float) -> list[psutil.Process]:
    """Wait for the processes to end, until that monotonic time. Return those that live on."""
    living = _living(processes)
    while living and time.monotonic() < until:
        time.sleep(0.005)
        living = _living(living)
    return living


def _without(
    processes: list[psutil.Process], is_spared: Callable[[psutil.Process], bool] | None
) -> list[psutil.Process]:
    """Return the processes that are not spared. One that cannot be looked at is left out."""
    if is_spared is None:
        return processes
    others = []
    for process in processes:
        with suppress(*UNREADABLE):
            if not is_spared(process):
                others.append(process)
    return others


def _living(processes: list[psutil.Process]) -> list[psutil.Process]:
    """Return the processes that are still running, and are not zombies."""
    living = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def end_recorded(record: Path) -> None:
    """End what a dead process left running."""
    job = files.read_record(record, Job)
    if job and (left := job.members()):
        logger.info("Ending %d processes that an earlier job has left running", len(left))
        job.end()
    record.unlink(missing_ok=True)


def become_job(record: Path) -> None:
    """Tag every child that we start from now on, so that our successor can end what we leave."""
    job = Job.new()
    files.write_record(record, job)
    os.environ[job.tag] = "1"


def start(
    argv: Sequence[str],
    env: Mapping[str, str],
    record: Path | None,
    within: Job | None = None,
    **options: Any,
) -> tuple[subprocess.Popen[bytes], Job]:
    """Start a job, and note it in `record`. With `within`, it is also part of that longer job."""
    job = Job.new()
    if options.get("cwd"):
        job.folder = os.path.realpath(options["cwd"])
    # The record comes first, so that no kill leaves a child that nobody knows of.
    if record:
        files.write_record(record, job)

    outer = within or job
    child = subprocess.Popen(
        argv, env={**env, job.tag: "1", outer.tag: "1"}, preexec_fn=_marking(outer.mark), **options
    )
    with suppress(psutil.Error):
        job.started = psutil.Process(child.pid).create_time()
        job.pid = child.pid
    if record:
        with suppress(OSError):  # The tag is on record, which is enough.
            files.write_record(record, job)
    return child, job


def _marking(mark: int) -> Callable[[], None] | None:
    """Return a `preexec_fn` that gives a child this mark, where the system allows marks.

    It runs between fork and exec, so it is one call into C that takes no lock.
    """
    if not _CAN_MARK:
        return None
    return partial(resource.setrlimit, psutil.RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))


def signal_group(leader: int, number: int) -> None:
    """Send a signal to a process group, if it is still there and is ours."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def collect(
    child: subprocess.Popen[bytes], stdin: bytes, limit: Callable[[], float]
) -> tuple[bytes, bytes] | None:
    """Feed a child that leads its own group, and return its standard output and error.

    If it takes longer than `limit()` seconds, end its group and return None.
    """
    began = time.monotonic()
    # We write the input ourselves, since `communicate` gives up on the rest when it times out.
    pipe = child.stdin
    child.stdin = None
    if len(stdin) > select.PIPE_BUF:
        threading.Thread(target=_feed, args=(pipe, stdin), daemon=True).start()
    else:
        _feed(pipe, stdin)

    has_exited = False
    while True:
        try:
            return child.communicate(timeout=POLL_SECONDS)
        except subprocess.TimeoutExpired as so_far:
            if has_exited:  # What it left in the background keeps the pipes open.
                return so_far.stdout or b"", so_far.stderr or b""
            has_exited = child.poll() is not None
        if not has_exited and time.monotonic() - began > limit():
            break

    signal_group(child.pid, signal.SIGTERM)
    with suppress(subprocess.TimeoutExpired):
        child.wait(GRACE_SECONDS)
    signal_group(child.pid, signal.SIGKILL)
    return None


def _feed(pipe: IO[bytes] | None, data: bytes) -> None:
    """Write the data to a child's input and close it. The child need not read it all."""
    if pipe:
        with suppress(BrokenPipeError), pipe:
            pipe.write(data)


class Ending(NamedTuple):
    """How a command ended: its exit code, and whether we cut it short."""

    code: int
    timed_out: bool = False
    stopped: bool = False

    @property
    def succeeded(self) -> bool:
        return self == Ending(0)


def run_logged(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    log: Callable[[bytes], object],
    timeout: float,
    *,
    record: Path | None = None,
    stdin: IO[bytes] | None = None,
    stdout: Callable[[bytes], object] | None = None,
    should_stop: IsCancelled = never,
    spare_daemons: bool = False,
    within: Job | None = None,
) -> Ending:
    """Run a command until it ends, times out or should stop, and then end what it started.

    Its output goes to `log`. If `stdout` is given, the standard output goes there instead.
    """
    child, job = start(
        argv,
        env,
        record,
        within,
        cwd=cwd,
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
        start_new_session=True,
    )
    deadline = time.monotonic() + timeout
    pipes = [pipe for pipe in (child.stdout, child.stderr) if pipe]

    def pump(patience: float) -> bool:
        """Pass on the output that comes within so many seconds. Return whether any did."""
        waiting = select.poll()  # `select` fails past descriptor 1023.
        for pipe in pipes:
            waiting.register(pipe, select.POLLIN)
        ready = {descriptor for descriptor, _ in waiting.poll(1000 * patience)}
        readable = [pipe for pipe in pipes if pipe.fileno() in ready]
        for pipe in readable:
            chunk = os.read(pipe.fileno(), _CHUNK_BYTES)
            if not chunk:
                pipes.remove(pipe)
            if stdout and pipe is child.stdout:
                stdout(chunk)
            else:
                log(chunk)
        return bool(readable)

    with child:
        try:
            while child.poll() is None and time.monotonic() < deadline and not should_stop():
                if pipes:
                    pump(0.1)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(0.1)
        finally:
            cut_short = child.poll() is None
            timed_out = cut_short and time.monotonic() >= deadline
            if cut_short or not spare_daemons:
                job.end()
            signal_group(child.pid, signal.SIGKILL)
        # This is bounded, since a daemon may keep the pipe and go on writing.
        for _ in range(_LAST_READS):
            if not pump(0):
                break
    if record:
        record.unlink(missing_ok=True)
    return Ending(child.returncode, timed_out, stopped=cut_short and not timed_out)


def start_detached(module: str, arguments: Sequence[str], lock: IO[bytes], log: Path) -> None:
    """Start one of our modules so that it outlives us. It gets the lock as its standard input."""
    # It is part of no job, or it would be ended along with the agent that happened to start it.
    unmark = _marking(resource.RLIM_INFINITY)
    env = {name: value for name, value in os.environ.items() if not name.startswith(TAG_PREFIX)}
    # The shell leaves at once, so that a long-lived caller collects no zombies.
    in_background = ["sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh"]
    with lock, files.open_log(log) as output:
        subprocess.run(
            [*in_background, sys.executable, "-P", "-m", module, *arguments],
            cwd="/",
            env=env,
            stdin=lock,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=unmark,
        )


def take_over_lock() -> IO[bytes]:
    """Return the lock that this detached process was handed, and keep it from its children."""
    lock = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return lock
