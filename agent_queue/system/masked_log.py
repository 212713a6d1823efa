"""A log that never holds a secret, however the output is cut into chunks."""

from collections.abc import Collection
from pathlib import Path

from agent_queue.system import secrets
from agent_queue.system.capped_log import LOG_LIMIT, CappedLog

_MAX_WAITING = 64_000
_OVERLAP = 8_000  # longer than any secret of one line


class MaskedLog:
    """Masks secrets as it writes. An unfinished line or private key waits for its end."""

    def __init__(self, path: Path, known: Collection[str], limit: int = LOG_LIMIT) -> None:
        self._log = CappedLog(path, limit)
        self._known = known
        self._waiting = b""

    def write(self, data: bytes) -> None:
        """Mask and write the output as far as it is complete, and hold back the rest."""
        text = (self._waiting + data).decode(errors="surrogateescape")
        whole_lines = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
        end = secrets.start_of_unfinished_key(whole_lines)
        ready = secrets.masked(text[:end], self._known)
        waiting = text[end:]

        # A line without end must not fill the memory. Its last part may be a secret's beginning.
        if len(waiting) > _MAX_WAITING:
            waiting = secrets.masked(waiting, self._known)
            ready += waiting[:-_OVERLAP]
            waiting = waiting[-_OVERLAP:]

        self._waiting = waiting.encode(errors="surrogateescape")
        self._log.write(ready.encode(errors="surrogateescape"))

    def close(self) -> None:
        """Mask and write what was held back, and close the file."""
        rest = secrets.masked(self._waiting.decode(errors="surrogateescape"), self._known)
        self._waiting = b""
        try:
            self._log.write(rest.encode(errors="surrogateescape"))
        finally:
            self._log.close()
