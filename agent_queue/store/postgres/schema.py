"""Numbered migrations, which the first process to need them applies."""

import logging
from pathlib import Path
from typing import Any

from psycopg import Connection

from agent_queue.core.errors import newer_format

log = logging.getLogger(__name__)

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))

_BOOKKEEPING = """CREATE TABLE agent_queue.migrations
    (number integer PRIMARY KEY, applied_at timestamptz DEFAULT now())"""


def lock(connection: Connection[Any]) -> None:
    """Lock the schema and the list of projects until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('agent-queue schema', 0))")


def migrate(connection: Connection[Any], where: str) -> None:
    """Apply the migrations that the database lacks. Raise if it has newer ones than ours."""
    if _version(connection) == len(MIGRATIONS):
        return
    with connection.transaction():
        lock(connection)
        version = _version(connection)
        if version is None:
            _create_schema(connection)
        elif version > len(MIGRATIONS):
            raise newer_format(where, version, len(MIGRATIONS))

        for number in range(version or 0, len(MIGRATIONS)):
            connection.execute(MIGRATIONS[number].read_bytes())
            connection.execute("INSERT INTO agent_queue.migrations VALUES (%s)", [number + 1])
            log.info("Applying migration %d to the database", number + 1)


def _create_schema(connection: Connection[Any]) -> None:
    """Make our schema unless an administrator has made it, and the table of migrations in it."""
    # IF NOT EXISTS would need the right to make a schema even where it exists.
    found = connection.execute("SELECT FROM pg_namespace WHERE nspname = 'agent_queue'")
    if not found.rowcount:
        connection.execute("CREATE SCHEMA agent_queue")
    connection.execute(_BOOKKEEPING)


def _version(connection: Connection[Any]) -> int | None:
    """Return the number of the last migration applied, or None if there is no table of them."""
    query = "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('agent_queue', 'migrations')"
    if not connection.execute(query).rowcount:
        return None
    query = "SELECT coalesce(max(number), 0) FROM agent_queue.migrations"
    return int(connection.execute(query).fetchall()[0][0])
