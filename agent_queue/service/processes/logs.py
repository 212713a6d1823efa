"""The logs of agents, checks and set-up. They are capped in size and number."""

import codecs
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_queue.core import log_retention
from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import ACTIVE, FINISHED
from agent_queue.core.text import TAIL_BYTES, as_lines, last_lines, tail_of
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.capped_log import Kept, drop_notice

_PRUNED = "pruned-tasks"  # This file has the ids of the tasks that have lost logs.
_MAX_QUOTED_CHARACTERS = 300
_FOLLOW_SECONDS = 0.2
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))  # of UTF-8


class Chunk(NamedTuple):
    """Holds the text of one log between two offsets."""

    name: str
    text: str
    start: int
    end: int
    kept_from: int  # the log has dropped what came before this
    has_more: bool = False


def new_path(project: Project, name: str, task_id: int | None = None) -> Path:
    """Return the path for a new log, and delete some logs if there are too many."""
    folder = project.subfolder("logs")
    names = [name for name in os.listdir(folder) if name.endswith(".log")]
    if len(names) >= log_retention.MOST:
        with suppress(QueueError, OSError):  # The next call does what this one cannot.
            _prune(project, folder, names)
    if task_id:
        return folder / f"task-{task_id}-{name}.log"
    return folder / f"{name}.log"


def _prune(project: Project, folder: Path, names: list[str]) -> None:
    """Delete the logs that are needed least, and note which tasks they were of."""
    stamped = []
    for name in names:
        with suppress(FileNotFoundError):  # Another process may be pruning too.
            stamped.append(((folder / name).stat().st_mtime, name))
    newest_first = []
    for _, name in sorted(stamped, reverse=True):
        named = re.match(r"task-(\d+)-", name)
        newest_first.append(log_retention.Log(name, int(named[1]) if named else None))

    tasks = project.store.read().tasks.values()
    unfinished = {task.id for task in tasks if task.status not in FINISHED}
    doomed = log_retention.to_delete(newest_first, unfinished)
    for log in doomed:
        (folder / log.name).unlink(missing_ok=True)
    with open(folder / _PRUNED, "a") as file:
        file.writelines(f"{task_id}\n" for task_id in {log.task for log in doomed} if task_id)


def were_pruned(queue_folder: Path, task_id: int) -> bool:
    """Return whether any of the task's logs have been deleted."""
    with suppress(FileNotFoundError):
        return str(task_id) in (queue_folder / "logs" / _PRUNED).read_text().split()
    return False


def give_to(project: Project, log: Path, task_id: int | None) -> None:
    """Make a finished log the last of this task's too, if it was written on this machine."""
    if task_id is None:
        return
    with suppress(OSError):
        os.utime(log)
        if log.name.startswith(f"task-{task_id}-"):
            return
        path = new_path(project, log.stem, task_id)
        path.unlink(missing_ok=True)
        try:
            path.hardlink_to(log)
        except OSError:  # Not every file system has links.
            shutil.copy(log, path)


def tail(log: Path) -> str:
    """Return the last lines of a log, or an empty string if it is missing."""
    if not log.exists():
        return ""
    return tail_of(files.read_tail(log, 4 * TAIL_BYTES))


def last_words(log: Path) -> str:
    """Return the very end of a log, to be quoted in a message."""
    return last_lines(tail(log), _MAX_QUOTED_CHARACTERS)


def _of_task(queue_folder: Path, task_id: int) -> list[Path]:
    """Return the task's logs, oldest first."""
    stamped = []
    for path in (queue_folder / "logs").glob(f"task-{task_id:d}-*.log"):
        with suppress(FileNotFoundError):
            stamped.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(stamped)]


def news(
    queue_folder: Path, task_id: int, offsets: Mapping[str, int], limit: int
) -> Iterator[Chunk]:
    """Yield up to `limit` bytes of each of the task's logs, from its offset on.

    A log that has no offset yet gives its end. A chunk starts later than its offset only if the
    log has dropped that part.
    """
    for name, log in _opened(queue_folder, task_id):
        if name in offsets:
            yield _after(name, log, offsets[name], limit)
        else:
            yield _after(name, log, _line_start(log, log.end, limit), limit)


def earlier(queue_folder: Path, task_id: int, name: str, before: int, limit: int) -> list[Chunk]:
    """Return up to `limit` bytes that come before an offset of one log, unless it is gone."""
    for each, log in _opened(queue_folder, task_id):
        if each == name:
            end = max(log.start, min(before, log.end))
            start = _line_start(log, end, limit)
            return [Chunk(name, as_lines(log.read(start, end)), start, end, log.start)]
    return []


def _opened(queue_folder: Path, task_id: int) -> Iterator[tuple[str, Kept]]:
    """Yield the name of each of the task's logs, with what it holds."""
    for path in _of_task(queue_folder, task_id):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            yield path.stem, Kept(file)


def _after(name: str, log: Kept, offset: int, limit: int) -> Chunk:
    """Return up to `limit` bytes of a log, from the offset or from the first that it still has."""
    start = max(offset, log.start)
    if start > log.end:  # A new log has taken its name.
        start = log.start
    end = min(log.end, start + limit)
    content = log.read(start, end)
    has_more = end < log.end
    if has_more and b"\n" in content:
        content = content[: content.rindex(b"\n") + 1]
    content = _without_partial_end(content)
    return Chunk(name, as_lines(content), start, start + len(content), log.start, has_more)


def _line_start(log: Kept, end: int, limit: int) -> int:
    """Return where the first whole line begins within `limit` bytes before `end`.

    If one line fills them all, it is where the first whole character begins.
    """
    start = end - limit
    if start <= log.start:
        return log.start
    content = log.read(start, end)
    if line_end := content.find(b"\n", 0, -1) + 1:
        return start + line_end
    return end - len(content.lstrip(_CONTINUATION_BYTES))


def _without_partial_end(content: bytes) -> bytes:
    """Cut off half a character, or half a line end, so that it can wait for the rest."""
    content = content.removesuffix(b"\r")
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(content)
    undecoded, _ = decoder.getstate()
    return content.removesuffix(undecoded)


def stream(project: Project, task_id: int, follow: bool) -> Iterator[str]:
    """Yield the text of the task's logs. With `follow`, go on for as long as it may be running."""
    offsets: dict[str, int] = {}
    line_end = ""  # A log may stop in the middle of a line.
    while True:
        queue = project.store.read()
        is_over = queue.get(task_id).status not in ("pending", *ACTIVE)
        for name, log in _opened(project.folder, task_id):
            if name not in offsets:
                yield f"{line_end}== {name}\n"
                line_end = ""
            offset = offsets.get(name, 0)
            chunk = _after(name, log, offset, log.end)
            if chunk.start > offset:
                yield drop_notice(chunk.start - offset)
            yield chunk.text
            offsets[name] = chunk.end
            if chunk.text:
                line_end = "" if chunk.text.endswith("\n") else "\n"

        if is_over or not follow:
            break
        project.store.wait(queue.ledger.revision, _FOLLOW_SECONDS)

    if were_pruned(project.folder, task_id):
        which = "Older logs" if offsets else "The logs"
        project.notify(f"{which} of task {task_id} have been deleted, to make room for others.")
    elif not offsets:
        project.notify(f"Task {task_id} has no logs on this machine.")
