"""The log of what we decided and why, from which a bug report can be answered.

Modules write to it with the standard `logging` module. All processes of one queue append to one
file.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.core.text import one_line, printable
from agent_queue.system import files

FILE_NAME = "decisions.log"
_LONGEST_LINE = 2000
_SHORTEST_SECRET = 6
_SECRETS_SECONDS = 10  # The known secrets are looked up again after so long.
_FOLLOW_SECONDS = 0.1

KnownSecrets = Callable[[], Collection[str]]


class _Handler(logging.Handler):
    """Appends each record to the log as one line, with its secrets masked.

    The file is opened each time, since another process may have rotated it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.path: Path | None = None
        self.known_secrets: KnownSecrets = frozenset
        self.secrets: Collection[str] = ()
        self.secrets_expire_at = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if self.path is None:
            return
        # A full disk may refuse the line, and git may fail as the secrets are looked up. The line
        # is then dropped, since it must not fail the work that it describes.
        with suppress(OSError, QueueError):
            message = record.getMessage()
            if _may_hold_a_secret(record):
                message = self._masked(message)
            moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
            source = record.name.removeprefix("agent_queue.")
            line = f"{moment}.{record.msecs:03.0f} [{record.process}] {source}: {message}"
            with files.open_log(self.path) as file:
                file.write(f"{one_line(printable(line), _LONGEST_LINE)}\n".encode(errors="replace"))

    def _masked(self, message: str) -> str:
        """Return the message without secrets. The known ones are looked up now and then."""
        # A claim logs only numbers, and is spared this import.
        from agent_queue.system import secrets

        if time.monotonic() > self.secrets_expire_at:
            self.secrets = self.known_secrets()
            self.secrets_expire_at = time.monotonic() + _SECRETS_SECONDS
        return secrets.masked(message, self.secrets)


def _may_hold_a_secret(record: logging.LogRecord) -> bool:
    """Return whether any of the record's values is long enough. Its template is our own text."""
    values = (value for value in record.args or () if not isinstance(value, int | float))
    return any(len(str(value)) >= _SHORTEST_SECRET for value in values)


class _Follower:
    """Copies new lines of the log to standard error, including those of other processes."""

    def __init__(self) -> None:
        self.is_wanted = False
        self._path: Path | None = None
        self._offset = 0
        self._lock = threading.Lock()

    def follow(self, path: Path) -> None:
        """Start showing what is added to this log, if that is wanted and has not begun."""
        if not self.is_wanted or self._path:
            return
        self._path = path
        with suppress(OSError):
            self._offset = path.stat().st_size
        threading.Thread(target=self._keep_up, daemon=True).start()

    def catch_up(self) -> None:
        """Show what has been added to the log since the last call."""
        if self._path is None:
            return
        with self._lock, suppress(OSError), open(self._path, "rb") as file:
            if self._path.stat().st_size < self._offset:  # It has been rotated.
                self._offset = 0
            file.seek(self._offset)
            added = file.read()
            self._offset += len(added)
            print(added.decode(errors="replace"), end="", file=sys.stderr, flush=True)

    def _keep_up(self) -> None:
        while True:
            time.sleep(_FOLLOW_SECONDS)
            self.catch_up()


_handler = _Handler()
_follower = _Follower()


def path_in(folder: Path) -> Path:
    return folder / FILE_NAME


def write_to(folder: Path, known_secrets: KnownSecrets) -> None:
    """Send this process's records to the log of the queue in that folder."""
    _handler.path = path_in(folder)
    _handler.known_secrets = known_secrets
    _handler.secrets_expire_at = 0
    logger = logging.getLogger("agent_queue")
    logger.setLevel(logging.INFO)
    logger.propagate = False  # The MCP library gives the root logger a handler of its own.
    logger.addHandler(_handler)
    _follower.follow(_handler.path)


def show_on_stderr() -> None:
    """Show the log from the moment that a queue is opened. Call `flush` before the process ends."""
    _follower.is_wanted = True


def flush() -> None:
    """Show the lines that have not been shown yet."""
    _follower.catch_up()
