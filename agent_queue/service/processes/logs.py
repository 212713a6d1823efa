"""The logs of agents, checks and set-up. They are capped in size and number."""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agent_queue.core.model.status import ACTIVE
from agent_queue.core.text import TAIL_BYTES, as_lines, tail_of
from agent_queue.service.project.context import Project
from agent_queue.system import files

KEPT = 300


def new_path(project: Project, name: str, task_id: int | None = None) -> Path:
    folder = project.subfolder("logs")
    files.keep_newest(folder, "*.log", KEPT)
    return folder / (f"task-{task_id}-{name}.log" if task_id else f"{name}.log")


def tail(log: Path) -> str:
    return tail_of(files.read_tail(log, 4 * TAIL_BYTES)) if log.exists() else ""


def of_task(project: Project, task_id: int) -> list[Path]:
    stamped = []
    for path in (project.folder / "logs").glob(f"task-{task_id:d}-*.log"):
        with suppress(FileNotFoundError):
            stamped.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(stamped)]


def news(
    project: Project, task_id: int, offsets: Mapping[str, int], limit: int
) -> Iterator[tuple[str, str, int]]:
    """For each log: its name, at most so many bytes of what follows its offset, and its new offset."""
    for path in of_task(project, task_id):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            size, known = path.stat().st_size, offsets.get(path.stem, 0)
            start = max(
                known if known <= size else 0, size - limit
            )  # a full log drops its older half
            file.seek(start)
            # Half a character, or half a line end, waits for the rest.
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            content = file.read(limit).removesuffix(b"\r")
            decoder.decode(content)
            content = content[: len(content) - len(decoder.getstate()[0])]
            yield path.stem, as_lines(content), start + len(content)


def stream(project: Project, task_id: int, follow: bool) -> Iterator[str]:
    offsets: dict[Path, int] = {}
    while True:
        queue = project.store.read()
        is_over = queue.get(task_id).status not in ("pending", *ACTIVE)
        for path in of_task(project, task_id):
            if path not in offsets:
                yield _heading(path)
            with open(path, "rb") as file:
                file.seek(
                    min(offsets.get(path, 0), path.stat().st_size)
                )  # a full log drops its older half
                yield as_lines(file.read())
                offsets[path] = file.tell()
        if is_over or not follow:
            break
        project.store.wait(queue.ledger.revision, 0.2)
    if not offsets:
        project.notify(f"Task {task_id} has no logs on this machine.")


def _heading(path: Path) -> str:
    return f"== {path.stem}\n"
