"""The lanes' history, as JSON lines."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from agent_queue.core.text import format_time
from agent_queue.system import files


class Events:
    """Keeps the events in two files. When the newer passes `limit` bytes, it becomes the older."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._newer = folder / "events.jsonl"
        self._older = folder / "events.1.jsonl"
        self._limit = limit

    def add(self, event: str, **details: Any) -> None:
        """Append an event, unless the disk refuses it."""
        entry = {"event": event, "timestamp": format_time(time.time())} | details
        line = msgspec.json.encode(entry) + b"\n"
        with suppress(OSError), open(self._newer, "ab", buffering=0, opener=files.private) as file:
            file.write(line)
            if file.tell() > self._limit:
                self._newer.replace(self._older)

    def latest(self, count: int) -> list[dict[str, Any]]:
        """Return the last `count` events, oldest first."""
        entries: deque[dict[str, Any]] = deque(maxlen=count)
        for path in (self._older, self._newer):
            if not path.exists():
                continue
            for line in path.read_bytes().splitlines()[-count:]:
                with suppress(msgspec.DecodeError):  # cut short by a full disk
                    entries.append(msgspec.json.decode(line))
        return list(entries)
