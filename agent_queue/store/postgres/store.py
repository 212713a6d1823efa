"""The store's operations. Decisions are made in Python, under a lock on the project's row."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import msgspec
from psycopg import Connection

from agent_queue.core import retention
from agent_queue.core.model.ledger import FORMAT, Event, Ledger
from agent_queue.core.queue import Queue
from agent_queue.core.shared.queue_identity import Member, Origin
from agent_queue.store.postgres import merge_lock, schema
from agent_queue.store.postgres.link import Link, Server
from agent_queue.store.postgres.listener import Listener
from agent_queue.store.postgres.rows import Copy, Rows

log = logging.getLogger(__name__)

T = TypeVar("T")


class PostgresStore:
    """A `Store` in a database. It keeps a copy of the queue, and reads only what changed."""

    def __init__(self, server: Server, member: Member) -> None:
        self.server = server
        self.member = member
        self.location = f"{member.name} in {server.address.shown}"
        self._link = Link(server)
        self._holder = threading.local()
        self._listener = Listener(server, member.name)
        self._copy = Copy(Ledger(), {})

    def _run(self, work: Callable[[Rows], T]) -> T:
        """Do the work on the merge lock's link if this thread holds that, or else the usual one."""
        link: Link = getattr(self._holder, "link", self._link)
        return link.run(lambda connection: work(Rows(connection, self.member.name)))

    def read(self) -> Queue:
        return self._run(self._read)

    def _read(self, rows: Rows) -> Queue:
        """Bring our copy up to date, and return it as a queue on the database's clock."""
        copy, now = rows.refreshed(self._copy)
        self._copy = copy
        return Queue(
            copy.tasks.values(),
            copy.ledger,
            now,
            lambda: self._run(lambda rows: rows.archive(copy.ledger)),
        )

    def update(self, decide: Callable[[Queue], T]) -> T:
        """Apply a decision in a transaction, exactly once even if the connection breaks."""
        if self._copy.token is None:
            self.read()  # the one large read, which others should not have to wait for
        sent: list[tuple[Copy, T]] = []

        def transact(rows: Rows) -> T:
            with rows.connection.transaction():
                if not rows.lock():
                    _enrol(rows.connection, self.member)
                    rows.lock()

                # With the lock, an earlier try is over. Perhaps only its reply was lost.
                if sent:
                    last_copy, last_outcome = sent[-1]
                    if rows.was_committed(last_copy):
                        log.info("Not repeating a write that was committed before the break")
                        return last_outcome

                queue = self._read(rows)
                outcome = decide(queue)
                if not queue.dirty and queue.ledger.revision:
                    return outcome

                retired = retention.retire(queue)
                token = os.urandom(8).hex()
                queue.ledger.revision += 1
                rows.write(queue, retired, token, self._listener.channel)
                written = Copy(queue.ledger, queue.tasks.copy(), token)
                sent.append((written, outcome))
            self._copy = written
            return outcome

        return self._run(transact)

    def history(self, after: int = 0) -> list[Event]:
        return self._run(lambda rows: rows.events(after))

    def wait(self, revision: int, timeout: float) -> None:
        self._listener.wait(lambda: self._run(Rows.revision) != revision, timeout)

    @contextmanager
    def merge_lock(self) -> Iterator[None]:
        """Hold the merge lock, and send this thread's calls through the link that holds it."""
        with merge_lock.held(self.server, self.member.name) as self._holder.link:
            try:
                yield
            finally:
                del self._holder.link


def join(
    server: Server, choose: Callable[[dict[str, Origin | None]], Member], enrol: bool
) -> Member:
    """Let `choose` pick one of the database's queues or a new one, and add it if `enrol` is set.

    This happens under a lock, so that two clones cannot each start their own.
    """

    def work(connection: Connection[Any]) -> Member:
        with connection.transaction():
            schema.lock(connection)
            found = connection.execute(
                "SELECT name, origin FROM agent_queue.projects ORDER BY name"
            ).fetchall()
            member = choose(msgspec.convert(dict(found), dict[str, Origin | None]))
            if enrol:
                _enrol(connection, member)
            return member

    with closing(Link(server)) as link:
        return link.run(work)


def _enrol(connection: Connection[Any], member: Member) -> None:
    """Add the project's row. If it has one, only a missing origin is filled in."""
    query = """INSERT INTO agent_queue.projects AS old (name, origin, format)
        VALUES (%s, %s::json, %s)
        ON CONFLICT (name) DO UPDATE SET origin = coalesce(old.origin, excluded.origin)"""
    origin = member.origin and msgspec.json.encode(member.origin).decode()
    connection.execute(query, [member.name, origin, FORMAT])
