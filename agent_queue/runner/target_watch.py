"""While finished work waits for a red target, looking out for that to be fixed."""

import threading
import time
from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import proving
from agent_queue.service.checks.checker import Cancelled
from agent_queue.service.project.context import Project

FETCH_SECONDS = 5
# The seconds before the same commit is tried again. What was away, such as a database, may be back.
FIRST_PAUSE = 15
LONGEST_PAUSE = 600


class TargetWatch:
    """Checks a red target again, on a thread, when it moves and after ever longer pauses."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._threads: dict[Route, threading.Thread] = {}
        self._closed = threading.Event()

    def ensure(self, route: Route) -> None:
        """Start watching the route's target, unless it has no check or is being watched."""
        is_watched = route in self._threads and self._threads[route].is_alive()
        if route.command and not is_watched:
            self._threads[route] = threading.Thread(target=self._watch, args=(route,))
            self._threads[route].start()

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads.values():
            thread.join()

    def _watch(self, route: Route) -> None:
        """Check the target until it passes. That is recorded, and frees the waiting work."""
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
                red = tip
                pause = min(2 * pause, LONGEST_PAUSE)
                due = time.monotonic() + pause
