"""The detached process that lands requests, so that a caller may be killed or give up waiting at any time."""

import os
import time
from contextlib import ExitStack

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import batch_sizing, offers, requests, width
from agent_queue.core.model.landing import Landing
from agent_queue.core.scheduling import claims
from agent_queue.service import build_daemons, checkout, detached_processes
from agent_queue.service.checks import capacity
from agent_queue.service.landing import track, volunteering
from agent_queue.service.landing.parallel_train import ParallelTrain
from agent_queue.service.landing.train import Train
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees import landed_branches, services
from agent_queue.system import open_files, processes

LINGER_SECONDS = 3
OPEN_FILES = 1024  # enough for the most checks side by side


def drain(project: Project) -> None:
    for name in [name for name in os.environ if name.startswith("AGENT_QUEUE_TASK")]:
        del os.environ[name]
    open_files.allow(OPEN_FILES)
    record = project.folder / "lander.job"
    was_killed = record.exists()
    processes.end_recorded(record)
    processes.become_job(record)
    if was_killed:
        checkout.mend(project)
        landed_branches.delete(project)
        services.stop_abandoned(project)
    while _await_requests(project):
        _land_all(project)
    detached_processes.ISSUE_WRITER.wake(project, project.store.read())
    work_exchange.catch_up(project)
    build_daemons.end_if_idle(project)
    record.unlink()


def _land_all(project: Project) -> None:
    try:
        with ExitStack() as held:
            with volunteering.meanwhile(project):
                held.enter_context(project.store.merge_lock())
            may_widen = True
            while batch := batch_sizing.next_batch(project.store.read(), project.clone, project.settings.batch):
                if may_widen and (size := _checks_here(project, batch[0])):
                    may_widen = ParallelTrain(project, batch[0], size).run()
                else:
                    Train(project, batch).run()
                    may_widen = True
                detached_processes.LANDER.note_progress(project)
    except QueueError as error:
        if error.code != "lock_lost":  # whoever takes it next settles our round, as after a crash
            raise


def _checks_here(project: Project, first: Landing) -> int | None:
    """None if the train is to have one check at a time, on all machines together."""
    queue, chosen = project.store.read(), project.settings.parallel_checks
    waiting = batch_sizing.joiners(queue, project.clone, first.request.route, ())
    if first not in waiting or chosen == 1:
        return None
    route, failures = track.route_here(project, first.request), sum(batch_sizing.recent_failures(queue))
    if chosen == "auto" and not width.is_worth_it(capacity.use_of(project, route), len(waiting), failures):
        return None
    try:
        size = capacity.here(project, route)
    except QueueError:  # the train meets the same fault, and tells its callers
        return None
    return size if size > 1 or offers.volunteers(queue, project.clone) else None


def _await_requests(project: Project) -> bool:
    deadline = time.monotonic() + LINGER_SECONDS
    while not requests.landable_from(queue := project.store.read(), project.clone):
        more_are_coming = any(task.claim and task.claim.runner for task in claims.live_in(queue, project.clone))
        if not more_are_coming or time.monotonic() > deadline:
            return False
        project.store.wait(queue.ledger.revision, 0.5)
    return True


if __name__ == "__main__":
    detached_processes.LANDER.serve(drain)
