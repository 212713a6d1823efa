"""The logs of agents, checks and set-up. They are capped in size and number."""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.model.status import ACTIVE
from agent_queue.core.text import TAIL_BYTES, as_lines, last_lines, tail_of
from agent_queue.service.project.context import Project
from agent_queue.system import files

KEPT = 300
_MAX_QUOTED_CHARACTERS = 300
_FOLLOW_SECONDS = 0.2


class Chunk(NamedTuple):
    """Holds the text that has been added to one log, and the offset at which to go on reading."""

    name: str
    text: str
    offset: int


def new_path(project: Project, name: str, task_id: int | None = None) -> Path:
    """Return the path for a new log, and delete the oldest logs if there are too many."""
    folder = project.subfolder("logs")
    files.keep_newest(folder, "*.log", KEPT)
    if task_id:
        return folder / f"task-{task_id}-{name}.log"
    return folder / f"{name}.log"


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

    if not offsets:
        project.notify(f"Task {task_id} has no logs on this machine.")
