"""What every store offers."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from agent_queue.core.model.ledger import Event
from agent_queue.core.queue import Queue

T = TypeVar("T")


class Store(Protocol):
    location: str  # for people, so without any password

    def read(self) -> Queue:
        """Return a snapshot. Changes made to it go nowhere, which is what a dry run needs."""

    def update(self, decide: Callable[[Queue], T]) -> T:
        """Apply a decision under the lock, and commit its changes and events together.

        Nothing is committed if it raises. It may be run again, if a try was not committed.
        """

    def history(self, after: int = 0) -> list[Event]:
        """Return the events with a greater `seq`, oldest first."""

    def wait(self, revision: int, timeout: float) -> None:
        """Return when the queue is past this revision, or the time is up."""

    def merge_lock(self) -> AbstractContextManager[None]:
        """Return the lock for merging, which is taken before the queue's lock and never after.

        Once it is lost, its holder's calls raise `lock_lost`.
        """
