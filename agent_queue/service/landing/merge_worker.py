"""This detached process lands requests, so a caller may be killed or give up at any time."""

import logging
import os
import time
from contextlib import ExitStack

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import batch_sizing, requests
from agent_queue.core.scheduling import claims
from agent_queue.service.landing import remote_worker
from agent_queue.service.landing.train import Train
from agent_queue.service.processes import build_daemons, detached_processes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees import checkout, landed_branches, services
from agent_queue.system import open_files, processes

# This module runs as `__main__`, a name that is outside our log.
log = logging.getLogger("agent_queue.service.landing.merge_worker")

LINGER_SECONDS = 3
LOOK_SECONDS = 0.5
OPEN_FILES = 1024  # enough for the most checks side by side


def drain(project: Project) -> None:
    """Land requests until none waits, after cleaning up if the last merge worker was killed."""
    for name in [name for name in os.environ if name.startswith("AGENT_QUEUE_TASK")]:
        del os.environ[name]
    open_files.allow(OPEN_FILES)

    # Earlier releases left their record under this name too.
    record = project.folder / "lander.job"
    was_killed = record.exists()
    processes.end_recorded(record)
    processes.become_job(record)
    if was_killed:
        log.info("The last merge worker did not end cleanly, so we clean up after it")
        checkout.repair(project)
        landed_branches.delete(project)
        services.stop_abandoned(project)

    while _await_requests(project):
        _land_all(project)

    detached_processes.ISSUE_WRITER.wake(project, project.store.read())
    work_exchange.catch_up(project)
    build_daemons.end_if_idle(project)
    record.unlink()


def _land_all(project: Project) -> None:
    """Take the merge lock and run trains until none is left. Until then, check for its holder."""
    try:
        with ExitStack() as held:
            with remote_worker.meanwhile(project):
                held.enter_context(project.store.merge_lock())
            while first := batch_sizing.next_train(project.store.read(), project.clone):
                Train(project, first).run()
                detached_processes.MERGE_WORKER.note_progress(project)
    except QueueError as error:
        if error.code != "lock_lost":
            raise
        # Whoever takes it next settles our round, as after a crash.
        log.info("The train stops, since the merge lock was lost")


def _await_requests(project: Project) -> bool:
    """Return whether a request waits. While a run's agents are at work, wait a little for one."""
    deadline = time.monotonic() + LINGER_SECONDS
    while True:
        queue = project.store.read()
        if requests.landable_from(queue, project.clone):
            return True
        live = claims.live_in(queue, project.clone)
        more_are_coming = any(task.claim and task.claim.runner for task in live)
        if not more_are_coming or time.monotonic() > deadline:
            return False
        project.store.wait(queue.ledger.revision, LOOK_SECONDS)


if __name__ == "__main__":
    detached_processes.MERGE_WORKER.serve(drain)
