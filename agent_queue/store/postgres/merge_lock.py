"""The merge lock: an advisory lock, on a connection of its own."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from psycopg import Connection

from agent_queue.core.errors import QueueError
from agent_queue.store.postgres.link import Link, Server


@contextmanager
def held(server: Server, project: str) -> Iterator[Link]:
    """Hold the project's merge lock, and yield the link that holds it.

    That link never reconnects, so what is written through it is certainly written under the lock.
    """

    def acquire(connection: Connection[Any]) -> None:
        connection.execute(
            "SELECT set_config('idle_session_timeout', %s, false)", [f"{server.silence:.0f}s"]
        )
        connection.execute(
            "SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"agent-queue merge {project}"]
        )

    def show_life() -> None:
        """Keep the session from being ended as idle, until the lock is released."""
        with suppress(QueueError):  # the holder finds out with its next write
            while not released.wait(server.silence / 4):
                link.run(lambda connection: connection.execute("SELECT"))

    released = threading.Event()
    with closing(Link(server)) as link:
        link.run(acquire)
        link.may_reconnect = False
        threading.Thread(target=show_life, daemon=True).start()
        try:
            yield link
        finally:
            released.set()
