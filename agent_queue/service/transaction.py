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
    outcome, queue = project.store.update(lambda queue: (decision(queue, *args, **kwargs), queue))
    settle(project, queue)
    return outcome


def settle(project: Project, queue: Queue) -> None:
    """The decision stands whatever happens here, and the next command tries again."""
    try:
        _settle(project, queue)
    except (QueueError, OSError) as error:  # a sandbox may let us read and not write
        project.notify_once(f"Unfinished work could not be settled: {explained(error).message}")


def _settle(project: Project, queue: Queue) -> None:
    for process in (
        detached_processes.MERGE_WORKER,
        detached_processes.LEASE_RENEWER,
        detached_processes.ISSUE_WRITER,
    ):
        process.wake(project, queue)
    if due_ticks.due(queue, project.clone, queue.changed):
        from agent_queue.service.tasklists import ticks

        ticks.tick_on_disk(project, queue.changed)
