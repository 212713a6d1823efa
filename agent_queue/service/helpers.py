"""Our detached processes. There is no daemon: any command starts one that is needed, and it exits when it is not."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agent_queue.core import claiming, landings
from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.service.project import Project, reopen
from agent_queue.system.locks import is_locked, try_lock


class Helper(NamedTuple):
    name: str  # of its module here
    is_needed: Callable[[Project, Queue], bool]

    def _lock_path(self, project: Project) -> Path:
        return project.folder / f"{self.name}.lock"

    def log_path(self, project: Project) -> Path:
        return project.folder / f"{self.name}.log"

    def is_running(self, project: Project) -> bool:
        return is_locked(self._lock_path(project))

    def wake(self, project: Project, queue: Queue) -> bool:
        """True if this call started it."""
        if not project.main or not self.is_needed(project, queue) or not (lock := try_lock(self._lock_path(project))):
            return False
        from agent_queue.system import processes

        processes.start_detached(f"{__package__}.{self.name}", [str(project.folder)], lock, self.log_path(project))
        return True

    def serve(self, work: Callable[[Project], None]) -> None:
        """The detached process's main function."""
        from agent_queue.system import processes

        lock = processes.take_over_lock()
        try:
            project = reopen(Path(sys.argv[1]))
            project.outlast_bad_settings()
            while True:
                with lock:
                    work(project)
                # Work may have come after our last look and before the lock was free.
                has_more = self.is_needed(project, project.store.read())
                if not has_more or not (again := try_lock(self._lock_path(project))):
                    return
                lock = again
        except (QueueError, OSError) as failure:
            sys.exit(str(failure))


def _has_requests(project: Project, queue: Queue) -> bool:
    waiting = landings.landable_from(queue, project.clone)
    return any(project.lands_for_others or not landings.is_for_another(each, project.clone) for each in waiting)


LANDER = Helper("lander", _has_requests)
KEEPER = Helper("keeper", lambda project, queue: bool(project.clone and claiming.live_in(queue, project.clone)))
