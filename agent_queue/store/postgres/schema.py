"""Numbered migrations, which the first process to need them applies."""

from pathlib import Path
from typing import Any

from psycopg import Connection

from agent_queue.core.errors import newer_format

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))

_BOOKKEEPING = "CREATE TABLE agent_queue.migrations (number integer PRIMARY KEY, applied_at timestamptz DEFAULT now())"


def lock(connection: Connection[Any]) -> None:
    """For changes to the schema and the list of projects. It lasts until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('agent-queue schema', 0))")


def migrate(connection: Connection[Any], where: str) -> None:
    if _version(connection) == len(MIGRATIONS):
        return
    with connection.transaction():
        lock(connection)
        version = _version(connection)
        if version is None:
            # Not IF NOT EXISTS, which needs the right to make a schema even where an administrator has made it.
            if not connection.execute(
                "SELECT FROM pg_namespace WHERE nspname = 'agent_queue'"
            ).rowcount:
                connection.execute("CREATE SCHEMA agent_queue")
            connection.execute(_BOOKKEEPING)
        elif version > len(MIGRATIONS):
            raise newer_format(where, version, len(MIGRATIONS))
        for number in range(version or 0, len(MIGRATIONS)):
            connection.execute(MIGRATIONS[number].read_bytes())
            connection.execute("INSERT INTO agent_queue.migrations VALUES (%s)", [number + 1])


def _version(connection: Connection[Any]) -> int | None:
    if not connection.execute(
        "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('agent_queue', 'migrations')"
    ).rowcount:
        return None
    return int(
        connection.execute(
            "SELECT coalesce(max(number), 0) FROM agent_queue.migrations"
        ).fetchall()[0][0]
    )
