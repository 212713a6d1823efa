"""The claims that a run holds for its slots."""

from collections.abc import Callable

from agent_queue.core.model.landing import Queued
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks.callers import Caller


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


def note_start(queue: Queue, began: float) -> None:
    """Record when this run began, for `report`.

    A run that finds nothing to do does not call this, and so leaves the last one's time in place.
    """
    queue.ledger.last_run_at = began
