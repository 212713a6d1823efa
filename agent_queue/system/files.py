"""Files that survive a crash, and text files that people own."""

import fcntl
import json
import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from agent_queue.core.errors import QueueError

T = TypeVar("T")
LOG_BYTES = 5_000_000


def home() -> Path:
    return Path(os.environ.get("AGENT_QUEUE_HOME") or "~/.agent-queue").expanduser().absolute()


def private_folder(path: Path) -> Path:
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # its fsync stops at the drive's cache
        with suppress(OSError):  # as on a network volume
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def write_whole(path: Path, data: bytes, durable: bool = True, mode: int = 0o600) -> None:
    """Readers see the old content or the new. The caller must be the file's only writer."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with open(draft, "wb", opener=private) as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            if durable:
                sync(file.fileno())
        os.replace(draft, path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


def write_record(path: Path, record: object, durable: bool = False) -> None:
    # The standard encoder, since a file name need not be UTF-8.
    write_whole(
        path, json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode(), durable
    )


def read_record(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (FileNotFoundError, NotADirectoryError, ValueError, msgspec.ValidationError):
        return None


def read_text(path: Path, limit: int, errors: str = "strict") -> str:
    """A person's file exactly as saved: its BOM and line ends stay."""
    if not path.is_file():
        raise QueueError("no_file", f"{path} is not a file.", f"ls {path.parent}")
    if path.stat().st_size > limit:
        raise QueueError(
            "too_large", f"{path} is over the limit of {limit // 1000:,} kB.", "split the file"
        )
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := path.read_bytes().decode(errors=errors)):
            return text
    raise QueueError("not_utf8", f"{path} is not UTF-8 text.", "save it as UTF-8")


def write_text(path: Path, text: str) -> None:
    """Write a person's file, keeping its link and mode."""
    real = path.resolve()
    content = text.encode(errors="surrogateescape")
    write_whole(real, content, mode=stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o644)


def edit_text(path: Path, old: str, new: str) -> bool:
    """Turn `old` into `new`. False, with nothing written, if someone has saved the file since it was read."""
    before, after = old.encode(errors="surrogateescape"), new.encode(errors="surrogateescape")
    with open(path, "r+b") as file:
        if file.read() != before:
            return False
        if len(before) != len(after):
            write_text(path, new)
            return True
        # Single bytes, in place, cannot tear the file or undo a line that is being appended.
        for start in range(0, len(before), 4096):
            if before[start : start + 4096] != after[start : start + 4096]:
                for offset in range(start, min(start + 4096, len(before))):
                    if before[offset] != after[offset]:
                        os.pwrite(file.fileno(), after[offset : offset + 1], offset)
        sync(file.fileno())
    return True


def open_log(path: Path) -> IO[bytes]:
    """For appending. A full one is kept under another name, in place of the one before it."""
    with suppress(FileNotFoundError):
        if path.stat().st_size > LOG_BYTES:
            path.replace(path.with_suffix(".old.log"))
    return open(path, "ab", opener=private)


def read_tail(path: Path, size: int) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - size))
        return file.read().decode(errors="replace")


def keep_newest(folder: Path, pattern: str, count: int) -> None:
    with suppress(FileNotFoundError):  # another process is pruning too
        paths = list(folder.glob(pattern))
        if len(paths) > count:
            for path in sorted(paths, key=lambda path: path.stat().st_mtime)[: len(paths) - count]:
                path.unlink(missing_ok=True)


def remove_folder(top: Path) -> None:
    """Remove it with all that it holds, even where a command has left read-only folders."""
    shutil.rmtree(top, ignore_errors=True)
    if top.is_dir() and not top.is_symlink():
        with suppress(OSError):
            top.chmod(0o700)
        open_up_folders(top)
        shutil.rmtree(top, ignore_errors=True)


def open_up_folders(top: Path) -> None:
    """Let their owner list and change every folder under this one. Links are not followed."""
    for parent, names, _ in os.walk(top):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink() and not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                with suppress(OSError):
                    folder.chmod(folder.stat().st_mode | 0o700)
