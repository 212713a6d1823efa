"""A queue as rows: reading what changed since we last looked, and writing a decision's changes."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from psycopg import Connection

from agent_queue.core import upgrade
from agent_queue.core.errors import QueueError, newer_format
from agent_queue.core.model.ledger import FORMAT, Event, Ledger
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

log = logging.getLogger(__name__)

T = TypeVar("T")

KEPT_RECEIPTS = 100_000

# This is one statement, so it sees one instant. Our copy counts only if the receipt of its revision
# is the one that we know: after a restore from a backup, the same number may mean other content.
_CHANGES = """
WITH known AS (
    SELECT coalesce(max(revision), -1) AS revision FROM agent_queue.receipts
    WHERE (project, revision, token) = (%(project)s, %(revision)s, %(token)s)
)
SELECT extract(epoch FROM clock_timestamp())::float8,
    known.revision >= 0, p.format, receipt.token,
    CASE WHEN p.revision <> known.revision THEN p.ledger::text END,
    (SELECT string_agg(body::text, E'\\n') FROM agent_queue.tasks
        WHERE project = p.name AND NOT archived AND revision > known.revision),
    ARRAY(SELECT id FROM agent_queue.tasks
        WHERE known.revision >= 0 AND project = p.name AND archived AND revision > known.revision)
FROM known
LEFT JOIN agent_queue.projects p ON p.name = %(project)s
LEFT JOIN agent_queue.receipts receipt ON (receipt.project, receipt.revision) = (p.name, p.revision)
"""

_WRITE = """
WITH ledger AS (
    UPDATE agent_queue.projects
    SET revision = %(revision)s, format = %(format)s, ledger = %(ledger)s::json
    WHERE name = %(project)s
), tasks AS (
    INSERT INTO agent_queue.tasks
    SELECT %(project)s, id, %(revision)s, archived, body::json
    FROM unnest(%(ids)b::bigint[], %(archived)b::boolean[], %(tasks)b::text[])
        AS changed (id, archived, body)
    ON CONFLICT (project, id) DO UPDATE
    SET (revision, archived, body) = (excluded.revision, excluded.archived, excluded.body)
), events AS (
    INSERT INTO agent_queue.events
    SELECT %(project)s, seq, body::json
    FROM unnest(%(seqs)b::bigint[], %(events)b::text[]) AS new (seq, body)
), receipt AS (
    INSERT INTO agent_queue.receipts VALUES (%(project)s, %(revision)s, %(token)s)
), expired AS (
    DELETE FROM agent_queue.receipts WHERE (project, revision) = (%(project)s, %(expired)s)
)
SELECT pg_notify(%(channel)s, '')
"""

_KEEP_COPY = """
INSERT INTO agent_queue.copies
SELECT name, format, 0, false, ledger FROM agent_queue.projects WHERE name = %(project)s
UNION ALL
SELECT project, %(format)s, id, archived, body FROM agent_queue.tasks WHERE project = %(project)s
ON CONFLICT DO NOTHING RETURNING id
"""

_REWRITE = """
WITH tasks AS (
    UPDATE agent_queue.tasks SET body = new.body::json
    FROM unnest(%(ids)b::bigint[], %(tasks)b::text[]) AS new (id, body)
    WHERE project = %(project)s AND tasks.id = new.id
)
UPDATE agent_queue.projects SET format = %(format)s, ledger = %(ledger)s::json
WHERE name = %(project)s RETURNING name
"""


class Copy(NamedTuple):
    """The queue as this process last saw it."""

    ledger: Ledger
    tasks: dict[int, Task]
    token: str | None = None


class Rows(NamedTuple):
    """The rows of one project's queue, through one connection."""

    connection: Connection[Any]
    project: str

    def _ask(self, query: str, **values: object) -> list[Any]:
        """Run a query in which `%(project)s` is this project, and return all of its rows."""
        return self.connection.execute(
            query.encode(), {"project": self.project} | values
        ).fetchall()

    def lock(self) -> bool:
        """Lock the project's row until the transaction ends. Return False if it has none."""
        query = "SELECT FROM agent_queue.projects WHERE name = %(project)s FOR NO KEY UPDATE"
        return bool(self._ask(query))

    def revision(self) -> int:
        """Return the queue's revision, which is 0 if the project has no row."""
        query = "SELECT max(revision) FROM agent_queue.projects WHERE name = %(project)s"
        return int(self._ask(query)[0][0] or 0)

    def was_committed(self, copy: Copy) -> bool:
        """Return whether the database has the receipt of the write that made this copy."""
        query = """SELECT token FROM agent_queue.receipts
            WHERE (project, revision) = (%(project)s, %(revision)s)"""
        return self._ask(query, revision=copy.ledger.revision) == [(copy.token,)]

    def refreshed(self, copy: Copy) -> tuple[Copy, float]:
        """Return the copy brought up to date, and the database's time."""
        row = self._ask(_CHANGES, revision=copy.ledger.revision, token=copy.token)[0]
        now, is_known, version, token, ledger, changed, retired = row
        if version and version > FORMAT:
            raise newer_format(f"The queue {self.project}", version, FORMAT)
        if version and version < FORMAT:
            self._upgrade()
            return self.refreshed(Copy(Ledger(), {}))
        if is_known and ledger is None:
            return copy, now

        tasks = copy.tasks.copy() if is_known else {}
        for task in sorted(self._decode(changed, Task), key=lambda task: task.id):
            tasks[task.id] = task
        for task_id in retired:
            tasks.pop(task_id, None)
        return Copy(self._decode(ledger or "{}", Ledger)[0], tasks, token), now

    def _upgrade(self) -> None:
        """Rewrite the queue's rows in our format, and keep a copy of the old ones.

        It is one transaction, so that a kill leaves the queue as it was.
        """
        with self.connection.transaction():
            self.lock()
            query = "SELECT format, ledger::text FROM agent_queue.projects WHERE name = %(project)s"
            version, old_ledger = self._ask(query)[0]
            if version == FORMAT:  # Another machine was first.
                return

            log.info("Upgrading the queue from format %d to %d", version, FORMAT)
            self._ask(_KEEP_COPY, format=version)
            query = "SELECT id, body::text FROM agent_queue.tasks WHERE project = %(project)s"
            rows = self._ask(query)
            try:
                upgraded = upgrade.ledger(msgspec.json.decode(old_ledger), version)
                ledger = msgspec.convert(upgraded, Ledger, str_keys=True)
                tasks = [
                    msgspec.convert(upgrade.task(msgspec.json.decode(body), version), Task)
                    for _, body in rows
                ]
            except upgrade.MALFORMED as error:
                raise self._damaged(error) from error

            ids = [task_id for task_id, _ in rows]
            bodies = [_encode(task) for task in tasks]
            self._ask(_REWRITE, format=FORMAT, ledger=_encode(ledger), ids=ids, tasks=bodies)

    def archive(self, ledger: Ledger) -> list[Task]:
        """Return the tasks that were archived at that revision, even those recalled since."""
        query = """SELECT string_agg(body::text, E'\\n') FROM agent_queue.tasks
            WHERE project = %(project)s AND id <= %(last)s
            AND (archived OR revision > %(revision)s)"""
        lines = self._ask(query, last=ledger.last_task, revision=ledger.revision)[0][0]
        return self._decode(lines, Task)

    def events(self, after: int) -> list[Event]:
        """Return the events with a greater `seq`, oldest first."""
        query = """SELECT string_agg(body::text, E'\\n' ORDER BY seq) FROM agent_queue.events
            WHERE project = %(project)s AND seq > %(after)s"""
        return self._decode(self._ask(query, after=after)[0][0], Event)

    def write(self, queue: Queue, retired: Sequence[Task], token: str, channel: str) -> None:
        """Write a decision's changes with `token` as their receipt, and notify the channel."""
        tasks = [queue.tasks[each] for each in queue.changed if each in queue.tasks]
        tasks += retired
        self._ask(
            _WRITE,
            revision=queue.ledger.revision,
            expired=queue.ledger.revision - KEPT_RECEIPTS,
            format=FORMAT,
            ledger=_encode(queue.ledger),
            ids=[task.id for task in tasks],
            archived=[task.id not in queue.tasks for task in tasks],
            tasks=[_encode(task) for task in tasks],
            seqs=[event.seq for event in queue.events],
            events=[_encode(event) for event in queue.events],
            token=token,
            channel=channel,
        )

    def _decode(self, lines: str | None, kind: type[T]) -> list[T]:
        """Return the records in these JSON lines. An aggregate of no rows gives None for them."""
        try:
            return msgspec.json.Decoder(kind).decode_lines(lines or "")
        except msgspec.DecodeError as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> QueueError:
        message = (
            f"A row of the queue {self.project} cannot be read ({error}). It was left as it is."
        )
        return QueueError("damaged_queue", message, "fix the row, or restore the database")


def _encode(record: object) -> str:
    return msgspec.json.encode(record).decode()
