"""A folder that a confined CLI uses in place of its own.

A CLI saves a renewed login by renaming a new file over the old one. The sandbox can allow that only
for a whole folder, and the CLI's own also holds settings that run commands. So the CLI gets a
folder with links to those settings, which stay read-only, and a copy of the login. The two logins
are kept alike, since renewing one voids the other.
"""

import json
import os
import shutil
import stat
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from agent_queue.system import files

_MAX_LOGIN_BYTES = 1_000_000
_SECONDS_BETWEEN_LOOKS = 0.2


class _Login(NamedTuple):
    changed_ns: int
    content: bytes


class StandIn(NamedTuple):
    """A `folder` with links to the settings in `original`, and a copy of its `login` file."""

    original: Path
    folder: Path
    login: str
    # Patterns for what the CLI must be able to write, and so has its own of.
    unlinked: Sequence[str] = ()
    # These are linked even if the user has none, so that no agent leaves any for the next.
    settings: Sequence[str] = ()
    returns_login: bool = True  # A renewed login is copied back to the user's folder.

    def serve(self, lasts_while: Path) -> None:
        """Make the folder ready, and keep the logins alike until `lasts_while` is gone."""
        files.private_folder(self.folder)
        present = os.listdir(self.original) if self.original.is_dir() else []
        for name in {*present, *self.settings} - {self.login}:
            if not any(fnmatch(name, pattern) for pattern in self.unlinked):
                self._link(name)
        self.match_logins()
        if self.returns_login and (self.original / self.login).exists():
            threading.Thread(target=self._watch, args=(lasts_while,)).start()

    def match_logins(self) -> None:
        """Copy the newer login over the older one. A user who has logged out stays so."""
        users_path = (self.original / self.login).resolve()
        copy_path = self.folder / self.login
        with suppress(OSError):
            users, copy = _read(users_path), _read(copy_path)
            if users is None:
                copy_path.unlink()
            elif copy and copy.content == users.content:
                return
            elif not (copy and self.returns_login and copy.changed_ns > users.changed_ns):
                _write(copy_path, users)
            elif _is_whole(copy.content):
                _write(users_path, copy)

    def _watch(self, lasts_while: Path) -> None:
        """Keep the logins alike while the path exists, and match them once more after that."""
        is_running = True
        while is_running:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            is_running = lasts_while.exists()
            self.match_logins()

    def _link(self, name: str) -> None:
        """Link the name to the user's own file, in place of whatever an agent left there."""
        link, target = self.folder / name, self.original / name
        with suppress(FileExistsError, FileNotFoundError):  # another start was quicker
            if link.is_symlink() and link.readlink() == target:
                return
            if link.is_dir() and not link.is_symlink():
                shutil.rmtree(link)
            link.unlink(missing_ok=True)
            link.symlink_to(target)


def _read(path: Path) -> _Login | None:
    """Return the login in a regular file, or None. An agent may have put a link or a pipe there."""
    with (
        suppress(OSError),
        open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file,
    ):
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            content = file.read(_MAX_LOGIN_BYTES)
            # The time is taken last, so that a login renewed meanwhile does not pass for old.
            return _Login(os.fstat(file.fileno()).st_mtime_ns, content)
    return None


def _write(path: Path, login: _Login) -> None:
    """Replace a login in one step, with the time of its source.

    With a later time, a copy would seem newer than a renewal made meanwhile.
    """
    with (
        suppress(FileNotFoundError),
        NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.") as file,
    ):
        file.write(login.content)
        file.flush()
        os.utime(file.fileno(), ns=(login.changed_ns, login.changed_ns))
        os.replace(file.name, path)


def _is_whole(content: bytes) -> bool:
    """Return whether a login is a JSON object with something in it, and so not half written."""
    with suppress(ValueError, RecursionError):
        login = json.loads(content)
        return isinstance(login, dict) and bool(login)
    return False
