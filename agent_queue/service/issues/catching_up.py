"""This module catches up with the forge: first with pull requests, then with issues.

Trouble with the forge is reported to the user, and never raised.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.forge.base import RateLimited
from agent_queue.service.forge import following
from agent_queue.service.issues import syncing, writing_back
from agent_queue.service.project.context import Project
from agent_queue.system import files

POLL_SECONDS = 10
FULL_READ_SECONDS = 1800


def is_needed(queue: Queue) -> bool:
    """Return whether the queue has any pull requests or issues to follow."""
    return following.is_needed(queue) or queue.ledger.issues is not None


class Follower:
    """This polls the forge for one process, and keeps to the forge's rate limit."""

    def __init__(self, project: Project, labels: Sequence[str] = ()) -> None:
        self.project = project
        self.labels = labels  # new issues with these are queued
        self._full_read_due = 0.0
        self._limit = project.folder / "forge-limit.json"  # every process here keeps to it

    def look(self) -> bool:
        """Follow pull requests and issues once, and return whether news is expected soon."""
        expects_news = self.look_at_pull_requests()
        if self._may_ask() and self.project.store.read().ledger.issues:
            with self._trouble_told("Issues"):
                writing_back.write_all(self.project)
            with self._trouble_told("Issues"):
                is_full = time.monotonic() >= self._full_read_due
                syncing.follow(self.project, self.labels, is_full)
                if is_full:
                    self.has_read_all()
        return expects_news

    def has_read_all(self) -> None:
        """Note that all issues have just been read, so that only changes are read for a while."""
        self._full_read_due = time.monotonic() + FULL_READ_SECONDS

    def look_at_pull_requests(self) -> bool:
        """Follow the pull requests once, and return whether news is expected soon."""
        if self._may_ask():
            with self._trouble_told("Pull requests"):
                return following.look(self.project)
        return False

    def _may_ask(self) -> bool:
        """Return whether there is a repository, and no rate limit is in force."""
        if not self.project.main:
            return False
        return time.time() >= (files.read_record(self._limit, float) or 0)

    @contextmanager
    def _trouble_told(self, what: str) -> Iterator[None]:
        """Report an error instead of raising it, and share a rate limit with other processes."""
        try:
            yield
        except QueueError as error:
            if isinstance(error, RateLimited):
                files.write_record(self._limit, error.until)
            self.project.notify_once(
                f"{what} could not be followed: {error.message}\nnext: {error.hint}"
            )
