"""A log that drops its older half when it is full, and the reading of one.

An offset counts from the first byte that was ever written, so that it outlasts a drop.
"""

import os
import re
from pathlib import Path
from typing import IO

from agent_queue.system import files

LOG_LIMIT = 5_000_000
_DROPPED = re.compile(rb"\[earlier output dropped: (\d{1,18}) bytes\]\n")


def drop_notice(count: int) -> str:
    """Return the line that stands in for so many dropped bytes."""
    return f"[earlier output dropped: {count} bytes]\n"


class CappedLog:
    """This writes a log, whose first line says how much it has dropped once it has."""

    def __init__(self, path: Path, limit: int = LOG_LIMIT) -> None:
        self._path = path
        self._file = open(path, "w+b", buffering=0, opener=files.private)  # noqa: SIM115
        self._limit = limit
        self._written = 0

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self._written += len(data)
        if self._file.tell() > self._limit:
            self._drop_older_half()

    def _drop_older_half(self) -> None:
        """Replace the file, since a reader must never see it half rewritten."""
        self._file.seek(-(self._limit // 2), os.SEEK_END)
        kept = self._file.read()
        notice = drop_notice(self._written - len(kept))
        files.write_whole(self._path, notice.encode() + kept, durable=False)
        self._file.close()
        self._file = open(self._path, "a+b", buffering=0, opener=files.private)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()


class Kept:
    """This is what an open log still holds, which lies between the offsets `start` and `end`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        notice = _DROPPED.match(file.read(64))
        self.start = int(notice[1]) if notice else 0
        self._notice_length = notice.end() if notice else 0
        self.end = self.start + os.fstat(file.fileno()).st_size - self._notice_length

    def read(self, start: int, end: int) -> bytes:
        """Return the bytes between two offsets, of which the first must not have been dropped."""
        self._file.seek(self._notice_length + start - self.start)
        return self._file.read(max(0, end - start))
