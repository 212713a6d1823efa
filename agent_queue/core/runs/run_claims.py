"""The claims that a run holds for its slots."""

from collections.abc import Callable

from agent_queue.core.model.landing import Queued
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks.callers import Caller


def is_ahead_of_the_train(queue: Queue, runner: str, batch: int) -> bool:
    """With a whole batch waiting, more work would only wait longer, and conflict more."""
    ours = {task.id for task in queue.active() if task.claim and task.claim.runner == runner}
    return (
        sum(
            isinstance(each.state, Queued) and each.request.task in ours
            for each in queue.open_landings()
        )
        >= batch
    )


def renew(queue: Queue, runner: str) -> None:
    for task in queue.active():
        if task.claim and task.claim.runner == runner:
            claims.heartbeat(queue, task.id, Caller())


def abandoned(queue: Queue, clone: str, is_alive: Callable[[str], bool]) -> list[Task]:
    """The tasks of this clone's dead runners. What they asked to land goes on without them."""
    return [
        task
        for task in claims.held_in(queue, clone)
        if task.status == "in-progress"
        and (claim := task.claim)
        and claim.runner
        and not is_alive(claim.runner)
    ]


def note_start(queue: Queue, began: float) -> None:
    """For `report`. A run that finds nothing to do leaves the last one's in place."""
    queue.ledger.last_run_at = began
