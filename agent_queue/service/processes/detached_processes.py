"""Our background processes.

There is no daemon. Any command starts a process that is needed, which exits when it is not.
"""

import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.issues import outbox
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.text import line_end
from agent_queue.service.project.context import Project
from agent_queue.service.project.locate import reopen
from agent_queue.system import error_log, files
from agent_queue.system.locks import is_locked, try_lock

MAX_STARTS = 8  # without any work being finished
REST_SECONDS = 60
_LOG_TAIL_BYTES = 2000
_MAX_QUOTED_CHARACTERS = 300


def _keep_its_work(project: Project, failure: QueueError) -> bool:
    """Leave a failing process's work for a later start, and return False to say that it remains."""
    return False


class BackgroundProcess(NamedTuple):
    """Describes a detached process, of which each queue has at most one on this machine."""

    name: str
    module: str
    error_code: str  # for when it keeps stopping
    is_needed: Callable[[Project, Queue], bool]
    # This is called when it keeps stopping, and returns True if that leaves it nothing to do.
    give_up: Callable[[Project, QueueError], bool] = _keep_its_work

    @property
    def _log(self) -> logging.Logger:
        """Return a logger that carries the process's name.

        A plain claim may start the process, so its log lines take only numbers as arguments.
        """
        return logging.getLogger(f"{__name__}.{self.name}")

    def _lock_path(self, queue_folder: Path) -> Path:
        return queue_folder / f"{self.name}.lock"

    def _starts_path(self, queue_folder: Path) -> Path:
        return queue_folder / f"{self.name}.starts"

    def _starts(self, queue_folder: Path) -> tuple[int, float]:
        """Return how often it has been started since it last made progress, and the latest time."""
        return files.read_record(self._starts_path(queue_folder), tuple[int, float]) or (0, 0)

    def log_path(self, project: Project) -> Path:
        return project.folder / f"{self.name}.log"

    def is_running(self, project: Project) -> bool:
        return is_locked(self._lock_path(project.folder))

    def note_progress(self, project: Project) -> None:
        """Reset the count of starts, so that the earlier ones are not taken for crashes."""
        self._starts_path(project.folder).unlink(missing_ok=True)

    def failure(self, project: Project) -> QueueError | None:
        """Return why the process keeps stopping, or None if it does not."""
        starts, _ = self._starts(project.folder)
        if starts < MAX_STARTS:
            return None

        output = self.log_path(project)
        why = _last_line(output) or "it was killed"
        message = f"The {self.name} process stopped {starts} times in a row: {why}"
        return QueueError(self.error_code, message, f"read {output} and fix that")

    def wake(self, project: Project, queue: Queue) -> None:
        """Start the process if the queue has work for it."""
        if project.main and self.is_needed(project, queue):
            self.start(project)

    def start(self, project: Project) -> None:
        """Start the process, unless it is running or keeps stopping."""
        lock = try_lock(self._lock_path(project.folder))
        if lock is None:
            return

        with lock:
            starts, last_start = self._starts(project.folder)
            if failure := self.failure(project):
                self._give_up_or_rest(project, failure, last_start)
                return
            from agent_queue.system import processes

            self._log.info(
                "Starting it, since it has work and is not running (start %d of %d in a row)",
                starts + 1,
                MAX_STARTS,
            )
            files.write_record(self._starts_path(project.folder), (starts + 1, time.time()))
            arguments = [str(project.folder)]
            processes.start_detached(self.module, arguments, lock, self.log_path(project))

    def _give_up_or_rest(self, project: Project, failure: QueueError, last_start: float) -> None:
        """Let a process that keeps stopping start again once its work is given up, or it rested."""
        if self.give_up(project, failure):
            self._log.info("Gave up on its work. %s", failure.message)
            self.note_progress(project)
        elif time.time() - last_start > REST_SECONDS:
            self._log.info(
                "It may start again, after %d s of rest. %s", REST_SECONDS, failure.message
            )
            self.note_progress(project)

    def serve(self, work: Callable[[Project], None]) -> None:
        """Call `work` until none is left. This is the main function of the detached process."""
        from agent_queue.system import processes

        lock = processes.take_over_lock()
        try:
            project = reopen(Path(sys.argv[1]))
            while True:
                with lock:
                    work(project)
                    self.note_progress(project)

                # Work may have come after our last look and before the lock was free.
                if not self.is_needed(project, project.store.read()):
                    return
                again = try_lock(self._lock_path(project.folder))
                if not again:
                    return
                lock = again
        except Exception as error:
            failure = error_log.caught(error, f"the {self.name} process")
            sys.exit(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {failure.message}")


def _last_line(output: Path) -> str:
    """Return the end of the last line that a process wrote to this file, or an empty string."""
    if not output.exists():
        return ""
    tail = files.read_tail(output, _LOG_TAIL_BYTES).strip()
    return line_end(tail.rpartition("\n")[2], _MAX_QUOTED_CHARACTERS)


def _has_requests(project: Project, queue: Queue) -> bool:
    """Return whether any landing request waits for this clone's merge worker."""
    if not queue.open_landings():  # Most claims stop here, and are spared these imports.
        return False
    from agent_queue.core.landing import progress, requests

    waiting = requests.landable_from(queue, project.clone)
    return any(not progress.is_for_another(each, project.clone) for each in waiting)


def _refuse_requests(project: Project, failure: QueueError) -> bool:
    """Refuse this clone's landing requests, so that their callers hear why, and blame nobody.

    Other clones' requests are left to those clones.
    """
    from agent_queue.core.landing import progress

    return project.store.update(lambda queue: progress.give_up(queue, project.clone, failure))


def _has_leases(project: Project, queue: Queue) -> bool:
    """Return whether this clone holds live claims in a shared queue."""
    return bool(project.is_shared and claims.live_in(queue, project.clone))


def issue_pause_path(project: Project) -> Path:
    """Return the file that holds the time until which no issue is written to."""
    return project.folder / "issues-paused-until.json"


def _has_writes(project: Project, queue: Queue) -> bool:
    """Return whether updates to issues are due, and writing them is not paused."""
    if not outbox.due(queue):
        return False
    paused_until = files.read_record(issue_pause_path(project), float) or 0
    return time.time() > paused_until


MERGE_WORKER = BackgroundProcess(
    name="merge-worker",
    module="agent_queue.service.landing.merge_worker",
    error_code="lander_failed",
    is_needed=_has_requests,
    give_up=_refuse_requests,
)
LEASE_RENEWER = BackgroundProcess(
    name="renewer",
    module="agent_queue.service.shared.lease_renewer",
    error_code="renewer_failed",
    is_needed=_has_leases,
)
ISSUE_WRITER = BackgroundProcess(
    name="issue-writer",
    module="agent_queue.service.issues.writing_back",
    error_code="issue-writer_failed",
    is_needed=_has_writes,
)


def help_other_clones(project: Project) -> None:
    """Start the merge worker if a shared queue has requests that it could land, from any clone.

    A machine that works on tasks lands everyone's requests. One that only looks does not.
    """
    if not project.is_shared or not project.main:
        return
    from agent_queue.core.landing import requests

    if requests.landable_from(project.store.read(), project.clone):
        MERGE_WORKER.start(project)
