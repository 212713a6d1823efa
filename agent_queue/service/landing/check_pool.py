"""Running several checks at once: each in a worktree of its own here, or on a machine that has volunteered."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from agent_queue.core.landing import offers
from agent_queue.core.model.check import Result
from agent_queue.core.model.landing import Route
from agent_queue.core.model.ledger import CheckOffer
from agent_queue.core.queue import Queue
from agent_queue.service.checks import checker
from agent_queue.service.checks.judge import Judge
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.system.locks import is_locked

MOST_THREADS = 64
Work = Callable[[Judge], Result]


class Running(NamedTuple):
    place: int
    future: Future[Result]
    cancelled: threading.Event


class CheckPool:
    """Checks are known by their trials' numbers."""

    def __init__(self, project: Project, route: Route, size: int) -> None:
        self.project = project
        self.route = route
        self.size = size
        self.news = threading.Event()
        self._threads = ThreadPoolExecutor(MOST_THREADS)
        self._waiting: dict[int, tuple[str, Work]] = {}
        self._running: dict[int, Running] = {}
        self._elsewhere: dict[int, str] = {}
        self._pushed: list[str] = []

    @property
    def running_here(self) -> int:
        return len(self._running)

    def width(self, queue: Queue) -> int:
        return self.size + len(self._volunteers(queue))

    def start(self, trial: int, base: str, work: Work) -> None:
        self._waiting[trial] = (base, work)
        self._fill()

    def start_elsewhere(self, trial: int, base: str, commit: str, retired: tuple[str, ...]) -> bool:
        """False if no other machine is free."""
        idle = (clone for clone in self._volunteers(self.project.store.read()) if clone not in self._elsewhere.values())
        clone = next(idle, None)
        ref = work_exchange.push(self.project, None, commit, route=self.route) if clone else None
        if not (clone and ref):
            return False
        offer = CheckOffer(self.route, base, commit, ref, retired=retired)
        self.project.store.update(partial(offers.make, clone=clone, offer=offer))
        self._elsewhere[trial] = clone
        self._pushed.append(ref)
        return True

    def results(self, queue: Queue) -> Iterator[tuple[int, Result | None]]:
        """None where a machine has gone away. Raises what a check raised."""
        for trial, (_, future, cancelled) in list(self._running.items()):
            if future.done():
                del self._running[trial]
                if not cancelled.is_set():
                    yield trial, future.result()
        for trial, clone in list(self._elsewhere.items()):
            offer = queue.ledger.check_offers.get(clone)
            if (offer and offer.result) or clone not in self._volunteers(queue):
                self._withdraw(trial)
                yield trial, offer.result if offer else None
        self._fill()

    def keep_only(self, wanted: set[int]) -> None:
        self._waiting = {trial: job for trial, job in self._waiting.items() if trial in wanted}
        for trial in self._running.keys() - wanted:
            self._running[trial].cancelled.set()
        for trial in self._elsewhere.keys() - wanted:
            self._withdraw(trial)

    def close(self) -> None:
        try:
            self.keep_only(set())
            work_exchange.discard(self.project, self._pushed)
        finally:
            self._threads.shutdown()

    def _volunteers(self, queue: Queue) -> list[str]:
        return offers.volunteers(queue, self.project.clone) if self.route.remote else []

    def _withdraw(self, trial: int) -> None:
        self.project.store.update(partial(offers.withdraw, clone=self._elsewhere.pop(trial)))

    def _fill(self) -> None:
        while self._waiting and len(self._running) < self.size:
            trial = next(iter(self._waiting))
            place, cancelled = self._free_place(), threading.Event()
            future = self._threads.submit(self._run, place, cancelled, *self._waiting.pop(trial))
            future.add_done_callback(lambda _: self.news.set())
            self._running[trial] = Running(place, future, cancelled)

    def _free_place(self) -> int:
        """The lowest, whose packages are likeliest to be installed. A run may be proving the check in the first."""
        taken = {each.place for each in self._running.values()}
        free = [place for place in range(1, self.size + len(taken) + 1) if place not in taken][: self.size - len(taken)]
        return next(
            (place for place in free if not is_locked(self.project.worktrees.lock(checker.worktree_name(place)))),
            free[0],
        )

    def _run(self, place: int, cancelled: threading.Event, base: str, work: Work) -> Result:
        with checker.opened(self.project, self.route, base, cancelled.is_set, place) as opened:
            return work(Judge(opened))
