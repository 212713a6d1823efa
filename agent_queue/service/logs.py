"""The logs of agents, checks and set-up. They are capped in size and number."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agent_queue.core.model.status import ACTIVE
from agent_queue.core.text import TAIL_BYTES, printable, tail_of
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


def recent(project: Project, task_id: int, size: int) -> str:
    return "".join(_heading(path) + printable(files.read_tail(path, size)) for path in of_task(project, task_id))[
        -size:
    ]


def stream(project: Project, task_id: int, follow: bool) -> Iterator[str]:
    offsets: dict[Path, int] = {}
    while True:
        queue = project.store.read()
        is_over = queue.get(task_id).status not in ("pending", *ACTIVE)
        for path in of_task(project, task_id):
            if path not in offsets:
                yield _heading(path)
            with open(path, "rb") as file:
                file.seek(min(offsets.get(path, 0), path.stat().st_size))  # a full log drops its older half
                yield printable(file.read().decode(errors="replace"))
                offsets[path] = file.tell()
        if is_over or not follow:
            break
        project.store.wait(queue.ledger.revision, 0.2)
    if not offsets:
        project.notify(f"Task {task_id} has no logs on this machine.")


def _heading(path: Path) -> str:
    return f"== {path.stem}\n"
