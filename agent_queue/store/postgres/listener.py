"""Waking this process's waiting threads when any process has written."""

import threading
import time
from contextlib import suppress
from hashlib import sha256

import psycopg

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.errors import QueueError
from agent_queue.store.postgres.link import Server

RECONNECT_SECONDS = 0.5


class Listener:
    """Hears of writes to one queue through LISTEN, on a thread and connection of its own."""

    def __init__(self, server: Server, project: str) -> None:
        self.server = server
        self.channel = f"agent_queue_{sha256(project.encode()).hexdigest()[:16]}"
        self._thread: threading.Thread | None = None
        self._news = threading.Condition()
        self._heard = 0

    def wait(self, has_changed: IsCancelled, timeout: float) -> None:
        """Return when `has_changed` says so, or the time is up. It is asked after each write."""
        deadline = time.monotonic() + timeout
        with self._news:
            if self._thread is None:
                self._thread = threading.Thread(target=self._listen, daemon=True)
                self._thread.start()

        while True:
            heard = self._heard
            if has_changed():
                return
            with self._news:
                if self._heard == heard and not self._news.wait(deadline - time.monotonic()):
                    return

    def _listen(self) -> None:
        """Wake the waiting threads at each notification, and connect again after any break."""
        while True:
            with suppress(psycopg.Error, QueueError), self.server.connect() as connection:
                connection.execute(f"LISTEN {self.channel}".encode())
                self._wake()  # for what was written while nobody listened
                for _ in connection.notifies():
                    self._wake()
            time.sleep(RECONNECT_SECONDS)

    def _wake(self) -> None:
        with self._news:
            self._heard += 1
            self._news.notify_all()
