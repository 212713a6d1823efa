"""Files that survive a crash, and text files that people own.

This module must not log, because the log's handler uses it.
"""

import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from agent_queue.core.errors import QueueError
from agent_queue.system import platform

T = TypeVar("T")
LOG_BYTES = 5_000_000
_BLOCK_BYTES = 4096


def home() -> Path:
    """Return the folder that holds all of this user's queues."""
    return Path(os.environ.get("AGENT_QUEUE_HOME") or "~/.agent-queue").expanduser().absolute()


def private_folder(path: Path) -> Path:
    """Make the folder and any missing parents, for their owner alone, and return it."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def private(path: str, flags: int) -> int:
    """Open a file that only its owner may read. This is an `opener` for `open`."""
    return os.open(path, flags, 0o600)


def write_whole(path: Path, data: bytes, durable: bool = True, mode: int = 0o600) -> None:
    """Replace a file so that readers see either its old content or the new.

    The caller must be the file's only writer. A `durable` write also survives a power cut.
    """
    draft = path.with_name(f".{path.name}.new")
    try:
        with open(draft, "wb", opener=private) as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            if durable:
                platform.sync(file.fileno())
        os.replace(draft, path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise

    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            platform.sync(folder)
        finally:
            os.close(folder)


def write_record(path: Path, record: object, durable: bool = False) -> None:
    """Replace the file with this record as JSON."""
    # A file name need not be UTF-8, which only the standard encoder allows.
    text = json.dumps(msgspec.to_builtins(record), separators=(",", ":"))
    write_whole(path, text.encode(), durable)


def read_record(path: Path, kind: type[T]) -> T | None:
    """Return the JSON file as this type, or None if it is missing or malformed."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (FileNotFoundError, NotADirectoryError, ValueError, msgspec.ValidationError):
        return None


def read_text(path: Path, limit: int, errors: str = "strict") -> str:
    """Return a person's file exactly as it was saved, with its BOM and line ends."""
    if not path.is_file():
        raise QueueError("no_file", f"{path} is not a file.", f"ls {path.parent}")
    if path.stat().st_size > limit:
        raise QueueError(
            "too_large", f"{path} is over the limit of {limit // 1000:,} kB.", "split the file"
        )
    with suppress(UnicodeDecodeError):
        text = path.read_bytes().decode(errors=errors)
        if "\0" not in text:
            return text
    raise QueueError("not_utf8", f"{path} is not UTF-8 text.", "save it as UTF-8")


def write_text(path: Path, text: str) -> None:
    """Write a person's file, keeping its link and mode."""
    real = path.resolve()
    content = text.encode(errors="surrogateescape")
    mode = 0o644
    if real.exists():
        mode = stat.S_IMODE(real.stat().st_mode)
    write_whole(real, content, mode=mode)


def edit_text(path: Path, old: str, new: str) -> bool:
    """Change the file's text from `old` to `new`.

    Return False, with nothing written, if someone has saved the file since `old` was read.
    """
    before = old.encode(errors="surrogateescape")
    after = new.encode(errors="surrogateescape")
    with open(path, "r+b") as file:
        if file.read() != before:
            return False
        if len(before) == len(after):
            _overwrite_changed_bytes(file.fileno(), before, after)
        else:
            write_text(path, new)
    return True


def _overwrite_changed_bytes(descriptor: int, before: bytes, after: bytes) -> None:
    """Write each byte that differs between two contents of one length, in place.

    Single bytes cannot tear the file, or undo a line that someone is appending.
    """
    for start in range(0, len(before), _BLOCK_BYTES):
        end = min(start + _BLOCK_BYTES, len(before))
        if before[start:end] == after[start:end]:
            continue
        for offset in range(start, end):
            if before[offset] != after[offset]:
                os.pwrite(descriptor, after[offset : offset + 1], offset)
    platform.sync(descriptor)


def open_log(path: Path) -> IO[bytes]:
    """Open a log for appending. A full one is first renamed, in place of the one before it."""
    with suppress(FileNotFoundError):
        if path.stat().st_size > LOG_BYTES:
            path.replace(path.with_suffix(".old.log"))
    return open(path, "ab", opener=private)


def read_tail(path: Path, size: int) -> str:
    """Return the last `size` bytes of a file as text."""
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        return file.read().decode(errors="replace")


def keep_newest(folder: Path, pattern: str, count: int) -> None:
    """Delete all but the `count` newest of the files that match the pattern."""
    with suppress(FileNotFoundError):  # Another process may be pruning too.
        paths = list(folder.glob(pattern))
        excess = len(paths) - count
        if excess > 0:
            paths.sort(key=lambda path: path.stat().st_mtime)
            for path in paths[:excess]:
                path.unlink(missing_ok=True)


def remove_folder(top: Path) -> None:
    """Remove a folder with all that it holds, even where a command left read-only folders."""
    shutil.rmtree(top, ignore_errors=True)
    if top.is_dir() and not top.is_symlink():
        with suppress(OSError):
            top.chmod(0o700)
        open_up_folders(top)
        shutil.rmtree(top, ignore_errors=True)


def open_up_folders(top: Path) -> None:
    """Let their owner list and change every folder under this one. Links are not followed."""
    for parent, names, _ in os.walk(top):
        for name in names:
            folder = Path(parent, name)
            if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                with suppress(OSError):
                    folder.chmod(folder.stat().st_mode | 0o700)
