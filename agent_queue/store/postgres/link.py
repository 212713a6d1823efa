"""A connection that is made again when it breaks, for a bounded time."""

import logging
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

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.04
_LONGEST_PAUSE_SECONDS = 0.5
# A failure to connect has no error code, so its text must tell whether waiting can help.
_WILL_NOT_PASS = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba|permission denied for"
)

_SESSION = """
SELECT set_config('idle_in_transaction_session_timeout', %s, false),
       set_config('default_transaction_isolation', 'read committed', false),
       set_config('statement_timeout', '0', false),
       set_config('lock_timeout', '0', false),
       set_config('tcp_keepalives_idle', '60', false),
       CASE current_setting('synchronous_commit')
           WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END
"""


class Server(NamedTuple):
    """A database, and how long it and we wait for each other."""

    address: Address
    # The seconds to go on trying while it is away.
    patience: Callable[[], float]
    # The seconds after which it takes our locks from us, if we freeze while holding them.
    silence: float

    def connect(self) -> Connection[Any]:
        """Open a connection with our session's settings, and bring the schema up to date."""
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
    """One connection, which is made again when it breaks, and on which threads take turns.

    Their writes would have to anyway, and a database has few connections to give.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self.may_reconnect = True
        self._connection: Connection[Any] | None = None
        self._turn = threading.RLock()
        self._in_use = False
        # This is kept between calls, so that they do not each wait out the same outage.
        self._failing_since: float | None = None

    def run(self, work: Callable[[Connection[Any]], T]) -> T:
        """Call `work` with the connection. It starts again after a break, so it must allow that."""
        with self._turn:
            # A nested call is part of the work that is running, which is repeated as a whole.
            if self._in_use and self._connection:
                return work(self._connection)
            self._in_use = True
            try:
                return self._persist(work)
            finally:
                self._in_use = False

    def _persist(self, work: Callable[[Connection[Any]], T]) -> T:
        """Call `work` until it succeeds, and connect again after each break, if that is allowed."""
        pause = _FIRST_PAUSE_SECONDS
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
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self._failing_since = None
                return outcome

    def _give_up_or_close(self, error: psycopg.Error, was_connected: bool) -> None:
        """Close the failed connection. Raise if waiting cannot help, or has lasted too long."""
        address = self.server.address
        is_broken = self._connection is not None and self._connection.broken
        is_away = is_broken or isinstance(error, psycopg.OperationalError)
        self.close()

        if not is_away or _WILL_NOT_PASS.search(str(error)):
            hint = "check the store's user, password and rights"
            raise address.failure("store_refused", "refused us", error, hint) from None
        if was_connected or self._failing_since is None:
            self._failing_since = time.monotonic()
            log.info("The database cannot be reached, or its connection broke")
        elif time.monotonic() - self._failing_since >= self.server.patience():
            hint = "start the database, then run the same command again"
            raise address.failure("store_unreachable", "cannot be reached", error, hint) from None

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None
