"""Claims that nobody is working on any more."""

from collections.abc import Collection
from typing import NamedTuple

from agent_queue.core.queue import Queue
from agent_queue.core.runs import run_claims
from agent_queue.core.scheduling import claims


class Runs(NamedTuple):
    """These are the runs that are alive on one machine."""

    clone: str
    names: Collection[str]


def stalled(queue: Queue, runs: Runs | None) -> dict[int, str]:
    """Return why each claimed task has stopped: its lease ran out, or its run was killed."""
    found = {}
    for task in queue.active():
        if claims.is_overdue(task, queue.now):
            found[task.id] = f"{task.agent} has given no sign of life, and its lease has run out"
    if runs:
        for task in run_claims.abandoned(queue, runs.clone, lambda name: name in runs.names):
            found[task.id] = "its run was killed"
    return found
