"""Committing a decision, and then doing what follows from it."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from agent_queue.core.errors import QueueError, explained
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import due_ticks
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project

P = ParamSpec("P")
T = TypeVar("T")


def decide(
    project: Project,
    decision: Callable[Concatenate[Queue, P], T],
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Commit one of the core's decisions, then do what it, or a killed process, left to be done."""

    def change(queue: Queue) -> tuple[T, Queue]:
        return decision(queue, *args, **kwargs), queue

    result, queue = project.store.update(change)
    settle(project, queue)
    return result


def settle(project: Project, queue: Queue) -> None:
    """Start the background processes that have work, and tick the boxes that are due.

    A failure is only reported. The decision stands, and the next command tries again.
    """
    try:
        detached_processes.MERGE_WORKER.wake(project, queue)
        detached_processes.LEASE_RENEWER.wake(project, queue)
        detached_processes.ISSUE_WRITER.wake(project, queue)

        if due_ticks.due(queue, project.clone, queue.changed):
            from agent_queue.service.tasklists import ticks

            ticks.tick_on_disk(project, queue.changed)
    except (QueueError, OSError) as error:  # A sandbox may let us read and not write.
        project.notify_once(f"Unfinished work could not be settled: {explained(error).message}")
