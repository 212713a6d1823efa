"""Running tests on work that is not landing yet, in worktrees that the merge train does not use."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.landing import width
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import capacity, checker, turns
from agent_queue.service.checks.checker import Cancelled, Checker, Overdue
from agent_queue.service.project.context import Project

Found = TypeVar("Found")


def run(project: Project, route: Route, base: str, cancelled: IsCancelled, work: Callable[[Checker], Found]) -> Found:
    """Do the work in the gate's turn. It starts again if a test seems to hang, or if it keeps the train waiting."""
    patience = width.patience(capacity.use_of(project, route), times_overdue=0)
    keeps_train_waiting = _TrainWatch(project, patience or width.LEAST_PATIENCE)
    while True:
        try:
            with _turn(project, cancelled):
                keeps_train_waiting.start()
                most = capacity.for_the_gate(project, route)
                with checker.opened_aside(
                    project, route, base, most, lambda: cancelled() or keeps_train_waiting()
                ) as opened:
                    opened.patience = patience
                    return work(opened)
        except Overdue:
            patience = None
        except Cancelled:
            if cancelled():
                raise


def _turn(project: Project, cancelled: IsCancelled) -> AbstractContextManager[None]:
    if capacity.are_independent(project):
        return nullcontext()
    return turns.for_the_gate(project.folder, cancelled)


class _TrainWatch:
    """Says whether the train has waited for too long. Once it has said so, it keeps to that until `start`."""

    def __init__(self, project: Project, limit: float) -> None:
        self._folder = project.folder
        self._limit = limit
        self._waiting_since: float | None = None

    def start(self) -> None:
        self._waiting_since = None

    def __call__(self) -> bool:
        if self._waiting_since is None and turns.is_train_waiting(self._folder):
            self._waiting_since = time.monotonic()
        return self._waiting_since is not None and time.monotonic() - self._waiting_since > self._limit
