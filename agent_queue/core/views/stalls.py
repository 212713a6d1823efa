"""Claims that nobody is working on any more."""

from collections.abc import Collection
from typing import NamedTuple

from agent_queue.core.queue import Queue
from agent_queue.core.runs import run_claims
from agent_queue.core.scheduling import claims


class Runs(NamedTuple):
    """Those that are alive on one machine."""

    clone: str
    names: Collection[str]


def stalled(queue: Queue, runs: Runs | None) -> dict[int, str]:
    overdue = (task for task in queue.active() if claims.is_overdue(task, queue.now))
    found = {
        task.id: f"{task.agent} has given no sign of life, and its lease has run out"
        for task in overdue
    }
    abandoned = (
        run_claims.abandoned(queue, runs.clone, lambda name: name in runs.names) if runs else ()
    )
    return found | {task.id: "its run was killed" for task in abandoned}
