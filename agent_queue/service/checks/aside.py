"""Runs tests on work that is not landing yet, in worktrees that the merge train does not use."""

import logging
import time
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import TypeVar

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.landing import parallel_checks
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import capacity, checker, turns
from agent_queue.service.checks.checker import Cancelled, Checker, Overdue
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)

Found = TypeVar("Found")


def run(
    project: Project,
    route: Route,
    base: str,
    cancelled: IsCancelled,
    work: Callable[[Checker], Found],
) -> Found:
    """Do the work in the gate's turn, and return what it finds.

    It starts again if a test seems to hang, or if it keeps the train waiting.
    """
    patience = parallel_checks.patience(capacity.use_of(project.folder, route), times_overdue=0)
    limit = patience or parallel_checks.LEAST_PATIENCE
    most = capacity.for_the_gate(project.folder, project.settings, route)
    while True:
        should_stop = _unless_train_waits(project.folder, limit, cancelled)
        try:
            with (
                turns.for_the_gate(project, cancelled),
                checker.opened_aside(project, route, base, most, should_stop) as opened,
            ):
                opened.patience = patience
                return work(opened)
        except Overdue:
            log.info(
                "A gate run starts again with more time: a step took over %.0f s", patience or 0
            )
            patience = None
        except Cancelled:
            if cancelled():
                raise
            log.info("A gate run starts again later: the train has waited %.0f s for it", limit)
            # So even a slow run comes to its end while branches keep landing.
            limit *= parallel_checks.OVERDUE_FACTOR


def _unless_train_waits(folder: Path, limit: float, cancelled: IsCancelled) -> IsCancelled:
    """Return a test that turns true, and stays so, once the train has waited `limit` seconds."""
    deadline = inf

    def should_stop() -> bool:
        nonlocal deadline
        if deadline == inf and turns.is_train_waiting(folder):
            deadline = time.monotonic() + limit
        return cancelled() or time.monotonic() > deadline

    return should_stop
