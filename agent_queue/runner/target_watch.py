"""While finished work waits for a red target, looking out for that to be mended."""

import threading
import time
from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import proving
from agent_queue.service.checks.checker import Cancelled
from agent_queue.service.project.context import Project

FETCH_SECONDS = 5
FIRST_PAUSE = (
    15  # before the same commit is tried again: what was away, such as a database, may be back
)
LONGEST_PAUSE = 600


class TargetWatch:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._threads: dict[Route, threading.Thread] = {}
        self._closed = threading.Event()

    def ensure(self, route: Route) -> None:
        if route.command and not (route in self._threads and self._threads[route].is_alive()):
            self._threads[route] = threading.Thread(target=self._watch, args=(route,))
            self._threads[route].start()

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads.values():
            thread.join()

    def _watch(self, route: Route) -> None:
        """Until the target passes. That verdict is on record, and frees the waiting work."""
        verdicts = self.project.store.read().ledger.verdicts
        red = next((each.commit for each in verdicts if not each.passed), None)
        pause = FIRST_PAUSE
        due = time.monotonic() + pause
        while not self._closed.wait(FETCH_SECONDS):
            with suppress(QueueError, OSError, Cancelled):  # the next look may fare better
                tip = self.project.repository.tip(route)
                if tip == red and time.monotonic() < due:
                    continue
                if proving.has_turned_green(self.project, route, tip, self._closed.is_set):
                    return
                red, pause = tip, min(2 * pause, LONGEST_PAUSE)
                due = time.monotonic() + pause
