"""The proof of a run's checks, which goes on beside its first agents."""

import threading
from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import proving
from agent_queue.service.checks.checker import Cancelled
from agent_queue.service.project.context import Project
from agent_queue.system import error_log


class Prover:
    """Tries each route's check on the target, on a thread, and keeps what is wrong with it."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.findings: list[QueueError] = []
        self._threads: dict[Route, threading.Thread] = {}
        self._is_cancelled = False

    def ensure(self, route: Route) -> None:
        """Start proving the route's check, unless that has begun already."""
        if route.command and route not in self._threads:
            self._threads[route] = threading.Thread(target=self._prove, args=(route,))
            self._threads[route].start()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads.values())

    def close(self) -> None:
        """Cancel the proofs, and wait for their threads."""
        self._is_cancelled = True
        for thread in self._threads.values():
            thread.join()

    def _prove(self, route: Route) -> None:
        """Prove one route's check, and tell the user of each finding."""
        try:
            with suppress(Cancelled):
                for finding in proving.prove(self.project, route, lambda: self._is_cancelled):
                    self.findings.append(finding)
                    self.project.notify(f"{finding.message}\nnext: {finding.hint}")
        except Exception as error:  # the train meets the same fault, and deals with it
            failure = error_log.caught(error, "proving the check")
            self.project.notify(
                f"The check could not be tried on {route.target}: {failure.message}"
            )
