"""A connection that is made again when it breaks, for a bounded time."""

import re
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg import Connection

from agent_queue.core.errors import QueueError
from agent_queue.store.postgres import schema
from agent_queue.store.postgres.address import Address

T = TypeVar("T")

# A failure to connect has no error code.
_WILL_NOT_PASS = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba|permission denied for"
)

_SESSION = """
SELECT set_config('idle_in_transaction_session_timeout', %s, false),
       set_config('default_transaction_isolation', 'read committed', false),
       set_config('statement_timeout', '0', false),
       set_config('lock_timeout', '0', false),
       set_config('tcp_keepalives_idle', '60', false),
       CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END
"""


class Server(NamedTuple):
    address: Address
    patience: Callable[[], float]  # seconds to go on trying while it is away
    silence: (
        float  # seconds after which it takes our locks from us, if we freeze while holding them
    )

    def connect(self) -> Connection[Any]:
        connection = psycopg.connect(
            psycopg.conninfo.make_conninfo(**self.address.parameters), autocommit=True
        )
        try:
            connection.execute(_SESSION, [f"{self.silence:.0f}s"])
            schema.migrate(connection, self.address.shown)
        except BaseException:
            connection.close()
            raise
        return connection


class Link:
    """Threads take turns on it. Their writes would have to anyway, and a database has few connections to give."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.may_reconnect = True
        self._connection: Connection[Any] | None = None
        self._turn = threading.RLock()
        self._in_use = False
        self._failing_since: float | None = (
            None  # kept between calls, so that they do not each wait it out
        )

    def run(self, work: Callable[[Connection[Any]], T]) -> T:
        """`work` is started again after a break, so it must be safe to repeat."""
        with self._turn:
            if (
                self._in_use and self._connection
            ):  # part of the work that is running, which is repeated as a whole
                return work(self._connection)
            self._in_use = True
            try:
                return self._persist(work)
            finally:
                self._in_use = False

    def _persist(self, work: Callable[[Connection[Any]], T]) -> T:
        pause = 0.02
        while True:
            if self._connection is None and not self.may_reconnect:
                raise QueueError(
                    "lock_lost",
                    "The connection that held the merge lock broke.",
                    "agent-merge status",
                )
            was_connected = self._connection is not None
            try:
                self._connection = self._connection or self.server.connect()
                outcome = work(self._connection)
            except psycopg.Error as error:
                self._give_up_or_close(error, was_connected)
                time.sleep(pause := min(2 * pause, 0.5))
            else:
                self._failing_since = None
                return outcome

    def _give_up_or_close(self, error: psycopg.Error, was_connected: bool) -> None:
        address = self.server.address
        is_away = isinstance(error, psycopg.OperationalError) or (
            self._connection and self._connection.broken
        )
        self.close()
        if not is_away or _WILL_NOT_PASS.search(str(error)):
            hint = "check the store's user, password and rights"
            raise address.failure("store_refused", "refused us", error, hint) from None
        if was_connected or self._failing_since is None:
            self._failing_since = time.monotonic()
        elif time.monotonic() - self._failing_since >= self.server.patience():
            hint = "start the database, then run the same command again"
            raise address.failure("store_unreachable", "cannot be reached", error, hint) from None

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None
