"""The detached process that lands requests, so that a caller may be killed or give up waiting at any time."""

import os
import sys
import time
from pathlib import Path

from agent_queue.core import batching
from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.service import lander_control
from agent_queue.service.project import Project, reopen
from agent_queue.service.train import Train
from agent_queue.system import ports, processes
from agent_queue.system.locks import try_lock

LINGER_SECONDS = 3


def drain(project: Project) -> None:
    record = project.folder / "lander.job"
    processes.end_recorded(record)
    processes.become_job(record)
    while _await_requests(project):
        with project.store.merge_lock():
            while batch := batching.next_batch(project.store.read(), project.settings.batch):
                Train(project, batch).run()
    record.unlink()


def _await_requests(project: Project) -> bool:
    deadline = time.monotonic() + LINGER_SECONDS
    while not (queue := project.store.read()).open_landings():
        if not _more_are_coming(queue) or time.monotonic() > deadline:
            return False
        project.store.wait(queue.ledger.revision, 0.5)
    return True


def _more_are_coming(queue: Queue) -> bool:
    return any(task.claim and task.claim.runner for task in queue.active())


def main() -> None:
    lock = processes.take_over_lock()
    for name in [name for name in os.environ if name.startswith("AGENT_QUEUE_TASK")]:
        del os.environ[name]
    project = reopen(Path(sys.argv[1]))
    project.keeps_good_settings = True
    while True:
        with lock, ports.reserved() as port:
            os.environ["AGENT_QUEUE_PORT"] = str(port)
            drain(project)
        # A request may have come after our last look and before the lock was free.
        if not project.store.read().open_landings() or not (again := try_lock(lander_control.lock_path(project))):
            return
        lock = again


if __name__ == "__main__":
    try:
        main()
    except (QueueError, OSError) as failure:
        sys.exit(str(failure))
