"""Runs several checks at once, each in a worktree of its own or on a remote worker."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from math import inf
from typing import NamedTuple

from agent_queue.core.landing import offers
from agent_queue.core.landing.jobs import Observation
from agent_queue.core.model.landing import Route
from agent_queue.core.model.ledger import CheckOffer
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.service.checks import checker
from agent_queue.service.checks.checker import Checker
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.system.locks import is_locked

MOST_THREADS = 64
_POLL_SECONDS = 0.1
Work = Callable[[Checker], Observation]


class _Waiting(NamedTuple):
    base: str
    work: Work
    in_step: bool


class _Here(NamedTuple):
    place: int
    future: Future[Observation]
    cancelled: threading.Event
    is_ready: threading.Event  # Its worktree is installed, or it has ended.


class _Elsewhere(NamedTuple):
    clone: str
    deadline: float


class CheckPool:
    """Runs up to `size` checks here, and more elsewhere. Each is known by its run's number."""

    def __init__(self, project: Project, route: Route) -> None:
        self.project = project
        self.route = route
        self.size = 1
        self.news = threading.Event()
        self._threads = ThreadPoolExecutor(MOST_THREADS)
        self._waiting: dict[int, _Waiting] = {}
        self._here: dict[int, _Here] = {}
        self._elsewhere: dict[int, _Elsewhere] = {}
        self._pushed: list[str] = []
        self._filling = threading.Lock()

    @property
    def is_idle(self) -> bool:
        """Return whether no check waits or runs here.

        One that was cancelled counts until its processes have ended.
        """
        return not (self._waiting or self._here)

    def volunteers(self, queue: Queue) -> list[str]:
        """Return the other clones that are ready to run our checks."""
        if not self.route.remote:
            return []
        return offers.volunteers(queue, self.project.clone)

    def add(self, number: int, base: str, work: Work, in_step: bool) -> None:
        """Queue a check, which `follow` starts once there is room.

        With `in_step`, its steps start together with those of the others. So any harm that they do
        each other shows in all.
        """
        self._waiting[number] = _Waiting(base, work, in_step)

    def start_elsewhere(self, number: int, offer: CheckOffer, patience: float | None) -> bool:
        """Push the commit and offer its check to a free remote worker.

        Return whether one has it.
        """
        busy = {each.clone for each in self._elsewhere.values()}
        free = [clone for clone in self.volunteers(self.project.store.read()) if clone not in busy]
        clone = next(iter(free), None)
        if not clone:
            return False
        ref = work_exchange.push(self.project, None, offer.commit, route=self.route)
        if not ref:
            return False

        self.project.store.update(partial(offers.make, clone=clone, offer=replace(offer, ref=ref)))
        self._elsewhere[number] = _Elsewhere(clone, time.monotonic() + (patience or inf))
        self._pushed.append(ref)
        return True

    def results(self, queue: Queue) -> Iterator[tuple[int, Observation | BaseException | None]]:
        """Yield what each ended check saw or raised, or None where a machine has gone away."""
        for number, here in list(self._here.items()):
            if here.future.done():
                del self._here[number]
                if not here.cancelled.is_set():
                    yield number, here.future.exception() or here.future.result()

        for number, (clone, deadline) in list(self._elsewhere.items()):
            offer = queue.ledger.check_offers.get(clone)
            if offer and offer.result:
                seen = Observation(offer.result)
            elif clone not in self.volunteers(queue):
                seen = None
            elif time.monotonic() > deadline:
                seen = Observation("overdue")
            else:
                continue
            self._withdraw(number)
            yield number, seen

    def follow(self, wanted: Collection[int]) -> None:
        """End the checks that are no longer wanted, and start those that wait."""
        self._waiting = {number: job for number, job in self._waiting.items() if number in wanted}
        for number in self._here.keys() - wanted:
            self._here[number].cancelled.set()
        for number in self._elsewhere.keys() - wanted:
            self._withdraw(number)
        with self._filling:
            while self._waiting and len(self._here) < self.size:
                self._start(next(iter(self._waiting)))

    def close(self) -> None:
        """End all checks, delete the refs that were pushed for them, and wait for the threads."""
        try:
            self.follow(())
            work_exchange.discard(self.project, self._pushed)
        finally:
            self._threads.shutdown()

    def _withdraw(self, number: int) -> None:
        """Take back the offer of a check from the remote worker that has it."""
        clone = self._elsewhere.pop(number).clone
        self.project.store.update(partial(offers.withdraw, clone=clone))

    def _start(self, number: int) -> None:
        """Start a waiting check in a thread, which sets `news` as it ends."""
        base, work, in_step = self._waiting.pop(number)
        place = self._free_place()
        cancelled = threading.Event()
        is_ready = threading.Event()

        def run() -> Observation:
            try:
                with checker.opened(
                    self.project, self.route, base, cancelled.is_set, place
                ) as opened:
                    if in_step:
                        opened.before_steps = partial(self._await_the_others, is_ready, cancelled)
                    return work(opened)
            finally:
                is_ready.set()

        future = self._threads.submit(run)
        future.add_done_callback(lambda _: self.news.set())
        self._here[number] = _Here(place, future, cancelled, is_ready)

    def _await_the_others(self, is_ready: threading.Event, cancelled: threading.Event) -> None:
        """Say that this check is ready for its steps, and wait until all the others here are."""
        is_ready.set()
        with self._filling:
            others = list(self._here.values())
        for other in others:
            while not (other.is_ready.wait(_POLL_SECONDS) or cancelled.is_set()):
                continue

    def _free_place(self) -> int:
        """Return the number of the worktree for the next check.

        The lowest is likeliest to have its packages installed. One that is locked is passed over if
        possible, since a run may be proving the check there.
        """
        taken = {each.place for each in self._here.values()}
        untaken = [place for place in range(1, self.size + len(taken) + 1) if place not in taken]
        free = untaken[: self.size - len(taken)]
        for place in free:
            if not is_locked(self.project.worktrees.lock(checker.worktree_name(place))):
                return place
        return free[0]
