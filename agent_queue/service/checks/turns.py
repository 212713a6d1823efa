"""The merge train and the gate take turns to run tests, so that neither can taint the other's.

The train closes the door, waits until all gate runs that came in before have ended, and opens the
door again as it starts. Gate runs that come in then wait for it to end, and all go before its next
turn. So neither side starves. Any other test run of ours, such as one that proves the check, counts
as the gate's.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from agent_queue.core.callbacks import IsCancelled
from agent_queue.service.checks import capacity
from agent_queue.service.project.context import Project
from agent_queue.system.locks import is_locked, shared, try_lock

POLL_SECONDS = 0.05
_DOOR = "turn-door.lock"
_CAME_IN = "turn-gate.lock"
_TRAIN = "turn-train.lock"


class TrainTurn:
    """Holds the locks by which the merge train keeps the gate from running tests."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._door: IO[bytes] | None = None
        self._turn: IO[bytes] | None = None

    @property
    def is_held(self) -> bool:
        return self._turn is not None

    def try_to_take(self) -> bool:
        """Take a new turn, or else return False and keep the door closed."""
        self.end()
        self._door = self._door or try_lock(self._folder / _DOOR)
        if self._door is None or is_gate_waiting(self._folder):
            return False
        self._turn = try_lock(self._folder / _TRAIN)
        if self._turn:
            self._open_door()
        return self.is_held

    def close(self) -> None:
        """End the turn, and stop waiting for the next."""
        self.end()
        self._open_door()

    def end(self) -> None:
        """End the turn, if one is held, so that the gate's runs can start."""
        if self._turn:
            self._turn.close()
        self._turn = None

    def _open_door(self) -> None:
        if self._door:
            self._door.close()
        self._door = None


def is_gate_waiting(folder: Path) -> bool:
    """Return whether a gate run has come in, and so runs or waits for the train's turn to end."""
    lock = try_lock(folder / _CAME_IN)
    if lock:
        lock.close()
    return lock is None


def is_train_waiting(folder: Path) -> bool:
    """Return whether the train has closed the door, and waits for its turn."""
    return is_locked(folder / _DOOR)


@contextmanager
def for_the_gate(project: Project, cancelled: IsCancelled) -> Iterator[None]:
    """Wait for the gate's turn.

    Cancelling ends the wait, so the caller must ask `cancelled` before it runs a test.
    """
    if capacity.are_independent(project.settings):
        yield
        return
    folder = project.folder
    while True:
        with shared(folder / _CAME_IN):
            # The door is looked at second, so that the train cannot miss a run that has come in.
            if not is_train_waiting(folder) or cancelled():
                while is_locked(folder / _TRAIN) and not cancelled():
                    time.sleep(POLL_SECONDS)
                yield
                return
        while is_train_waiting(folder) and not cancelled():
            time.sleep(POLL_SECONDS)
