"""The claims that a run holds for its slots."""

from collections.abc import Callable, Mapping

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Queued
from agent_queue.core.model.ledger import Stop
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.callers import Caller

QUIET_SECONDS = 6 * 3600
RUN_KILLED = "run_killed"


def is_ahead_of_the_train(queue: Queue, runner: str, batch: int) -> bool:
    """Return whether a whole batch of this run's work waits to land.

    More work would then only wait longer, and conflict more.
    """
    ours = {task.id for task in queue.active() if task.claim and task.claim.runner == runner}
    queued = [each for each in queue.open_landings() if isinstance(each.state, Queued)]
    return sum(each.request.task in ours for each in queued) >= batch


def renew(queue: Queue, runner: str) -> None:
    """Renew the lease of every claim that this run holds."""
    for task in queue.active():
        if task.claim and task.claim.runner == runner:
            claims.heartbeat(queue, task.id, Caller())


def abandoned(queue: Queue, clone: str, is_alive: Callable[[str], bool]) -> list[Task]:
    """Return the tasks in progress of this clone's dead runners.

    What those asked to land goes on without them.
    """
    found = []
    for task in claims.held_in(queue, clone):
        runner = task.claim.runner if task.claim else None
        if task.status == "in-progress" and runner and not is_alive(runner):
            found.append(task)
    return found


def release_abandoned(
    queue: Queue, clone: str, is_alive: Callable[[str], bool], killed_runs: Mapping[str, float]
) -> None:
    """Record when each killed run was last alive, and release the tasks that it still has."""
    last_alive = dict(killed_runs)
    for task in abandoned(queue, clone, is_alive):
        assert task.claim and task.claim.runner
        last_alive.setdefault(task.claim.runner, task.claim.renewed_at)
        lifecycle.release(queue, task.id, Caller(agent=task.agent), "its run was killed")
    for run, alive_at in last_alive.items():
        queue.log(RUN_KILLED, alive_at=alive_at, run=run)


def note_start(queue: Queue, began: float) -> None:
    """Record that a run has found work. If it starts afresh, the report begins with it."""
    queue.ledger.stop = None
    if not queue.ledger.last_run_at or _starts_afresh(queue, began):
        queue.ledger.last_run_at = began


def _starts_afresh(queue: Queue, began: float) -> bool:
    """Return whether a run takes up only new work, after all earlier work was settled.

    What still waits for a person does not count once it has been left for `QUIET_SECONDS`.
    """
    tasks = [task for task in queue.tasks.values() if not task.goal]
    waiting = [task for task in tasks if task.needs or task.status == "failed"]
    done = [task for task in tasks if task.completion and task.agent]
    last_work_at = max((task.moved_at for task in (*waiting, *done)), default=0)

    for task in tasks:
        is_earlier_work = task.has_begun or task.created_at < last_work_at
        if task.status in ("pending", *ACTIVE) and is_earlier_work:
            return False
    return all(began - task.moved_at > QUIET_SECONDS for task in waiting)


def note_stop(queue: Queue, error: QueueError) -> None:
    """Record why a run has ended early, for the inbox."""
    queue.ledger.stop = Stop(error.message, error.hint, queue.now)
