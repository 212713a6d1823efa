"""Our detached processes. There is no daemon: any command starts one that is needed, and it exits when it is not."""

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


class BackgroundProcess(NamedTuple):
    name: str
    module: str
    error_code: str  # for when it keeps stopping
    is_needed: Callable[[Project, Queue], bool]
    give_up: Callable[[Project, QueueError], bool] = lambda *_: (
        False
    )  # True if that leaves it nothing to do

    def _lock_path(self, project: Project) -> Path:
        return project.folder / f"{self.name}.lock"

    def log_path(self, project: Project) -> Path:
        return project.folder / f"{self.name}.log"

    def is_running(self, project: Project) -> bool:
        return is_locked(self._lock_path(project))

    def _starts_path(self, project: Project) -> Path:
        return project.folder / f"{self.name}.starts"

    def note_progress(self, project: Project) -> None:
        self._starts_path(project).unlink(missing_ok=True)

    def failure(self, project: Project) -> QueueError | None:
        """Why it keeps stopping, if it does."""
        starts, _ = files.read_record(self._starts_path(project), tuple[int, float]) or (0, 0)
        if starts < MAX_STARTS:
            return None
        log = self.log_path(project)
        said = (
            line_end(files.read_tail(log, 2000).strip().rpartition("\n")[2], 300)
            if log.exists()
            else ""
        )
        message = (
            f"The {self.name} process stopped {starts} times in a row: {said or 'it was killed'}"
        )
        return QueueError(self.error_code, message, f"read {log} and fix that")

    def wake(self, project: Project, queue: Queue) -> None:
        if project.main and self.is_needed(project, queue):
            self.start(project)

    def start(self, project: Project) -> None:
        """Unless it is running."""
        lock = try_lock(self._lock_path(project))
        if lock is None:
            return
        with lock:
            starts, last = files.read_record(self._starts_path(project), tuple[int, float]) or (
                0,
                0,
            )
            if failure := self.failure(project):
                if self.give_up(project, failure) or time.time() - last > REST_SECONDS:
                    self.note_progress(project)
                return
            from agent_queue.system import processes

            files.write_record(self._starts_path(project), (starts + 1, time.time()))
            processes.start_detached(
                self.module, [str(project.folder)], lock, self.log_path(project)
            )

    def serve(self, work: Callable[[Project], None]) -> None:
        """The detached process's main function."""
        from agent_queue.system import processes

        lock = processes.take_over_lock()
        try:
            project = reopen(Path(sys.argv[1]))
            while True:
                with lock:
                    work(project)
                    self.note_progress(project)
                # Work may have come after our last look and before the lock was free.
                has_more = self.is_needed(project, project.store.read())
                if not has_more or not (again := try_lock(self._lock_path(project))):
                    return
                lock = again
        except Exception as error:
            failure = error_log.caught(error, f"the {self.name} process")
            sys.exit(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {failure.message}")


def _has_requests(project: Project, queue: Queue) -> bool:
    if not queue.open_landings():  # as at most claims, which are then spared these imports
        return False
    from agent_queue.core.landing import progress, requests

    waiting = requests.landable_from(queue, project.clone)
    return any(not progress.is_for_another(each, project.clone) for each in waiting)


def _refuse_requests(project: Project, failure: QueueError) -> bool:
    """Their callers hear why, and nobody is blamed. Other clones' requests are left to those clones."""
    from agent_queue.core.landing import progress

    return project.store.update(lambda queue: progress.give_up(queue, project.clone, failure))


MERGE_WORKER = BackgroundProcess(
    "merge-worker",
    "agent_queue.service.landing.merge_worker",
    "lander_failed",
    _has_requests,
    _refuse_requests,
)
LEASE_RENEWER = BackgroundProcess(
    "renewer",
    "agent_queue.service.shared.lease_renewer",
    "renewer_failed",
    lambda project, queue: bool(project.is_shared and claims.live_in(queue, project.clone)),
)


def issue_pause_path(project: Project) -> Path:
    return project.folder / "issues-paused-until.json"


def _has_writes(project: Project, queue: Queue) -> bool:
    return bool(outbox.due(queue)) and time.time() > (
        files.read_record(issue_pause_path(project), float) or 0
    )


ISSUE_WRITER = BackgroundProcess(
    "issue-writer", "agent_queue.service.issues.writing_back", "issue-writer_failed", _has_writes
)


def help_other_clones(project: Project) -> None:
    """A machine that works on tasks lands everyone's requests. One that only looks does not."""
    if not project.is_shared or not project.main:
        return
    from agent_queue.core.landing import requests

    if requests.landable_from(project.store.read(), project.clone):
        MERGE_WORKER.start(project)
