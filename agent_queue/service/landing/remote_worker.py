"""Runs checks for the machine that has the merge lock, while we wait for it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import offers, verdicts
from agent_queue.core.model.ledger import CheckOffer
from agent_queue.service.checks import checker
from agent_queue.service.checks.checker import Cancelled
from agent_queue.service.checks.judge import Judge
from agent_queue.service.processes import logs
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
RENEWAL_SECONDS = offers.PROMISE_SECONDS / 3


@contextmanager
def meanwhile(project: Project) -> Iterator[None]:
    """Serve as a remote worker in a thread until the block ends, if the queue is shared."""
    if not project.is_shared or not project.remote:
        yield
        return
    worker = RemoteWorker(project)
    thread = threading.Thread(target=worker.serve)
    thread.start()
    try:
        yield
    finally:
        worker.is_over.set()
        thread.join()


class RemoteWorker:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.is_over = threading.Event()
        self._renewed_at: float | None = None

    def serve(self) -> None:
        """Run the checks offered to this clone, until `is_over` or they do not work here."""
        # After an error our promise lapses, and the check is run elsewhere.
        with suppress(QueueError, OSError):
            try:
                while not self.is_over.wait(LOOK_SECONDS):
                    offer = self._offer()
                    if offer and offer.result is None and not self._run(offer):
                        break
            finally:
                if self._renewed_at:
                    self.project.store.update(partial(offers.retire, clone=self.project.clone))

    def _offer(self) -> CheckOffer | None:
        """Return the check that is offered to this clone, and renew our promise if that is due."""
        clone = self.project.clone
        if self._renewed_at is None or time.monotonic() - self._renewed_at > RENEWAL_SECONDS:
            self._renewed_at = time.monotonic()
            self.project.store.update(partial(offers.volunteer, clone=clone))
        return self.project.store.read().ledger.check_offers.get(clone)

    def _run(self, offer: CheckOffer) -> bool:
        """Run the check and store its result. Return False if it does not work on this machine."""
        project = self.project
        next_look = 0.0

        def is_superseded() -> bool:
            nonlocal next_look
            if time.monotonic() > next_look:
                if self._offer() != offer:
                    return True
                next_look = time.monotonic() + LOOK_SECONDS
            return self.is_over.is_set()

        queue = project.store.read()
        work_exchange.fetch(project, [offer.ref])
        with (
            suppress(Cancelled),
            checker.opened(project, offer.route, offer.base, is_superseded) as opened,
        ):
            judge = Judge(opened)
            log_path = logs.new_path(project, "check-for-another")
            result = judge.candidate(offer.base, offer.commit, log_path, offer.retired).result
            log.info("The check of %.12s for another machine gave %s", offer.commit, result)
            has_passed_here = verdicts.latest_commit_if_green(
                queue, judge.check.command, project.clone
            )
            if result != "passed" and not has_passed_here:
                log.info("Checking the bare target %.12s: it is not known green here", offer.base)
                if judge.target(offer.base).result != "passed":
                    log.info("This machine runs no more checks for others, since they fail here")
                    return False
            project.store.update(
                partial(offers.answer, clone=project.clone, commit=offer.commit, result=result)
            )
        return True
