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

_PRUNED = "pruned-tasks"  # This file has the ids of the tasks that have lost logs.
_MAX_QUOTED_CHARACTERS = 300
_FOLLOW_SECONDS = 0.2


class Chunk(NamedTuple):
    """Holds the text that has been added to one log, and the offset at which to go on reading."""

    name: str
    text: str
    offset: int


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
    """Yield what each of the task's logs holds after its offset, up to its last `limit` bytes."""
    for path in _of_task(queue_folder, task_id):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            size = path.stat().st_size
            offset = offsets.get(path.stem, 0)
            if offset > size:  # A full log drops its older half.
                offset = 0

            start = max(offset, size - limit)
            file.seek(start)
            content = _without_partial_end(file.read(limit))
            yield Chunk(path.stem, as_lines(content), start + len(content))


def _without_partial_end(content: bytes) -> bytes:
    """Cut off half a character, or half a line end, so that it can wait for the rest."""
    content = content.removesuffix(b"\r")
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(content)
    undecoded, _ = decoder.getstate()
    return content.removesuffix(undecoded)


def stream(project: Project, task_id: int, follow: bool) -> Iterator[str]:
    """Yield the text of the task's logs. With `follow`, go on for as long as it may be running."""
    offsets: dict[Path, int] = {}
    while True:
        queue = project.store.read()
        is_over = queue.get(task_id).status not in ("pending", *ACTIVE)
        for path in _of_task(project.folder, task_id):
            if path not in offsets:
                yield f"== {path.stem}\n"
            with open(path, "rb") as file:
                # A full log drops its older half, and may then be shorter than our offset.
                file.seek(min(offsets.get(path, 0), path.stat().st_size))
                yield as_lines(file.read())
                offsets[path] = file.tell()

        if is_over or not follow:
            break
        project.store.wait(queue.ledger.revision, _FOLLOW_SECONDS)

    if were_pruned(project.folder, task_id):
        which = "Older logs" if offsets else "The logs"
        project.notify(f"{which} of task {task_id} have been deleted, to make room for others.")
    elif not offsets:
        project.notify(f"Task {task_id} has no logs on this machine.")
