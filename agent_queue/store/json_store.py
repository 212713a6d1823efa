"""The default store: `queue.json` behind a file lock, and an append-only archive beside it."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from agent_queue.core import retention, upgrade
from agent_queue.core.errors import QueueError, newer_format
from agent_queue.core.model.ledger import FORMAT, Event, Ledger, Version
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.system import files, platform
from agent_queue.system.locks import locked

log = logging.getLogger(__name__)

T = TypeVar("T")

KEPT_EVENTS = 100
POLL_SECONDS = 0.02
EVENTS = "events.archive.jsonl"
# The archive of each format. An upgrade writes a new one, so that renaming queue.json is its one
# step, and the old archive is its copy.
TASKS = {1: "tasks.archive.jsonl", 2: "tasks.archive.2.jsonl", 3: "tasks.archive.3.jsonl"}


class State(Version):
    """The content of queue.json."""

    ledger: Ledger
    tasks: list[Task]
    events: list[Event]
    # The archives' committed lengths. Bytes past them are from a write that never finished.
    archived_task_bytes: int = 0
    archived_event_bytes: int = 0


class JsonStore:
    """A `Store` in one folder of this machine."""

    def __init__(self, folder: Path, superseded: QueueError | None = None) -> None:
        self.folder = folder
        self.location = str(folder)
        # Why this is no longer the queue. It can then be read, if it exists, but not changed.
        self.superseded = superseded
        self.path = folder / "queue.json"
        self.last_good = folder / "queue.last-good.json"
        self._cached: tuple[bytes, State] | None = None

    def read(self) -> Queue:
        return self._queue(self._load())

    def update(self, decide: Callable[[Queue], T]) -> T:
        """Apply a decision under the queue's lock, and save the queue if it changed."""
        if self.superseded:
            raise self.superseded
        with locked(self.folder / "queue.lock"):
            state = self._load()
            queue = self._queue(state)
            outcome = decide(queue)
            if queue.dirty or not self.path.exists():
                self._commit(state, queue)
            return outcome

    def history(self, after: int = 0) -> list[Event]:
        """Return the events with a greater `seq`, and read the archive only if it may hold some."""
        state = self._load()
        events = state.events
        recent_suffices = events and events[0].seq <= after + 1
        if not recent_suffices:
            events = self._read_archive(EVENTS, state.archived_event_bytes, Event) + events
        return [event for event in events if event.seq > after]

    def wait(self, revision: int, timeout: float) -> None:
        """Return when the queue is past this revision, or the time is up."""
        deadline = time.monotonic() + timeout
        stamp = self._stamp()
        if self._load().ledger.revision != revision:
            return
        while self._stamp() == stamp:
            left = deadline - time.monotonic()
            if left <= 0:
                return
            time.sleep(min(POLL_SECONDS, left))

    def merge_lock(self) -> AbstractContextManager[None]:
        return locked(self.folder / "merge.lock")

    def restore(self) -> Path:
        """Put the last good state in place, and return where the damaged file is kept."""
        with locked(self.folder / "queue.lock"):
            good = self.last_good.read_bytes()
            self._decode(good, self.last_good)
            kept = self.folder / f"queue.damaged-{time.time_ns()}.json"
            files.write_whole(kept, self.path.read_bytes() if self.path.exists() else b"")
            files.write_whole(self.path, good)
            return kept

    def _stamp(self) -> tuple[int, ...]:
        """Return a value that changes whenever queue.json is written."""
        with suppress(FileNotFoundError):
            stat = self.path.stat()
            return stat.st_ino, stat.st_mtime_ns, stat.st_size
        return ()

    def _queue(self, state: State) -> Queue:
        return Queue(state.tasks, state.ledger, time.time(), lambda: self._archived_tasks(state))

    def _archived_tasks(self, state: State) -> list[Task]:
        """Return the archived tasks, upgraded if they are in an older format."""
        name = TASKS[state.format]
        size = state.archived_task_bytes
        if state.format == FORMAT:
            return self._read_archive(name, size, Task)
        try:
            records = self._read_archive(name, size, dict)
            return [msgspec.convert(upgrade.task(old, state.format), Task) for old in records]
        except upgrade.MALFORMED as error:
            raise _damaged(self.folder / name, str(error)) from error

    def _load(self) -> State:
        """Return what queue.json holds, or an empty state if it was never written."""
        was_written = self.last_good.exists()
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            if self.superseded:
                raise self.superseded from None
            if was_written:
                raise _damaged(self.path, "it is missing") from None
            return State(FORMAT, Ledger(), [], [])

        # Another thread may replace the cache meanwhile, so it is read once.
        cached = self._cached
        if cached is None or cached[0] != data:
            cached = (data, self._decode(data, self.path))
            self._cached = cached
        return cached[1]

    def _decode(self, data: bytes, path: Path) -> State:
        """Parse a queue file of our format, an older one, or that of jschell12/agent-queue."""
        try:
            if _is_foreign(data):
                from agent_queue.store.import_jschell12 import convert

                tasks = convert(data)
                last_task = max((task.id for task in tasks), default=0)
                return State(FORMAT, Ledger(last_task=last_task), tasks, [])

            if not data.startswith(b'{"format":%d,' % FORMAT):
                version = msgspec.json.decode(data, type=Version).format
                if version > FORMAT:
                    raise newer_format(str(path), version, FORMAT)
                if version < FORMAT:
                    upgraded = upgrade.whole(msgspec.json.decode(data))
                    return msgspec.convert(upgraded, State, str_keys=True)
            return msgspec.json.decode(data, type=State)
        except (msgspec.DecodeError, *upgrade.MALFORMED) as error:
            raise _damaged(path, str(error)) from error

    def _commit(self, old: State, queue: Queue) -> None:
        """Save the queue, after moving old tasks and events to the archives.

        A file of another program or an older format is first kept as a copy.
        """
        if self._cached and _is_foreign(self._cached[0]):
            files.write_whole(self.folder / "queue.original.json", self._cached[0])
            log.info("Converting a queue of jschell12/agent-queue, and keeping a copy of it")
        task_bytes = old.archived_task_bytes
        if old.format < FORMAT:
            copy = self.folder / f"queue.format-{old.format}.json"
            files.write_whole(copy, self.path.read_bytes())
            task_bytes = self._append_archive(TASKS[FORMAT], 0, self._archived_tasks(old))
            log.info("Upgrading the queue from format %d to %d", old.format, FORMAT)

        events = old.events + queue.events
        cut = 0
        if len(events) > 2 * KEPT_EVENTS:
            cut = len(events) - KEPT_EVENTS
        task_bytes = self._append_archive(TASKS[FORMAT], task_bytes, retention.retire(queue))
        event_bytes = self._append_archive(EVENTS, old.archived_event_bytes, events[:cut])

        queue.ledger.revision += 1
        tasks = list(queue.tasks.values())
        state = State(FORMAT, queue.ledger, tasks, events[cut:], task_bytes, event_bytes)
        data = msgspec.json.encode(state)
        files.write_whole(self.path, data)
        self._cached = (data, state)
        with suppress(OSError):  # The change is safe already, and must not be reported as failed.
            files.write_whole(self.last_good, data, durable=False)

    def _append_archive(self, name: str, committed: int, records: list[Task] | list[Event]) -> int:
        """Add records after an archive's `committed` bytes, and return its new length."""
        if not records:
            return committed
        with open(self.folder / name, "ab", opener=files.private) as file:
            if file.tell() < committed:
                raise _damaged(Path(file.name), "it is shorter than it was")
            file.truncate(committed)
            written = file.write(msgspec.json.Encoder().encode_lines(records))
            file.flush()
            platform.sync(file.fileno())
        return committed + written

    def _read_archive(self, name: str, committed: int, kind: type[T]) -> list[T]:
        """Return the records in an archive's first `committed` bytes."""
        if not committed:
            return []
        with open(self.folder / name, "rb") as file:
            try:
                return msgspec.json.Decoder(kind).decode_lines(file.read(committed))
            except msgspec.DecodeError as error:
                raise _damaged(Path(file.name), str(error)) from error


def _is_foreign(data: bytes) -> bool:
    """Return whether this is a queue of jschell12/agent-queue, which is a bare array."""
    return data[:100].lstrip().startswith(b"[")


def _damaged(path: Path, why: str) -> QueueError:
    return QueueError("damaged_queue", f"{path} cannot be read ({why}). It was left as it is.")
