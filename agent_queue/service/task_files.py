"""Importing task files, and keeping the queue in step with them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from agent_queue.core import sync
from agent_queue.core.errors import QueueError
from agent_queue.core.items import Document, Item
from agent_queue.core.matching import source_of
from agent_queue.core.model import Task, TaskFile
from agent_queue.core.queue import Queue
from agent_queue.core.values import digest, listing
from agent_queue.git import layout
from agent_queue.service import tasks
from agent_queue.service.project import Project
from agent_queue.system import files
from agent_queue.taskfile import marks, outline, reader

Reading = tuple[str, TaskFile, Document]

_SPECS = (
    "spec.md",
    "plan.md",
    "requirements.md",
    "design.md",
    "proposal.md",
    "research.md",
    "data-model.md",
    "contracts",
    "specs",
    "prd*.md",
    "PROMPT.md",
)


def name_of(project: Project, path: Path) -> str:
    """Relative to the repository where it is inside, so that every worktree and machine means the same file."""
    real = path.resolve()
    checkout = layout.find_checkout(real.parent)
    if not checkout or not project.main or checkout.common_dir != project.main.common_dir:
        return str(real)
    relative = real.relative_to(checkout.top)
    return relative.as_posix() if (project.root / relative).exists() else str(real)


def path_of(project: Project, name: str) -> Path:
    return project.root / name if project.main else Path(name)


def read(project: Project, name: str, options: TaskFile) -> Reading:
    text = files.read_text(path_of(project, name), outline.MAX_BYTES)
    return name, replace(options, digest=digest(text)), reader.read(text, name, options)


def read_all(project: Project, paths: Sequence[Path], unit: str | None, order: str | None) -> list[Reading]:
    known = project.store.read().ledger.task_files
    readings = []
    for name in dict.fromkeys(name_of(project, path) for path in paths):
        earlier = known.get(name, TaskFile())
        readings.append(read(project, name, TaskFile(unit=unit or earlier.unit, order=order or earlier.order)))
    return readings


def take_in(queue: Queue, project: Project, readings: Sequence[Reading]) -> list[sync.Outcome]:
    outcomes = []
    for name, options, document in readings:
        absolute = str(path_of(project, name))
        for task in list(queue.tasks.values()):
            if task.source and task.source.file == absolute:  # as an imported queue names it
                queue.change(task.id, source=replace(task.source, file=name))
        outcomes.append(sync.sync(queue, name, options, document))
    for (name, _, _), outcome in zip(readings, outcomes, strict=True):
        outcome.notes.extend(sync.unknown_dependencies(queue, name))
    return outcomes


def add_files(
    project: Project,
    paths: Sequence[Path],
    unit: str | None = None,
    order: str | None = None,
    draft: Queue | None = None,
) -> list[Task]:
    """Returns the new tasks. With a `draft`, only that snapshot changes."""
    readings = read_all(project, paths, unit, order)

    def decision(queue: Queue) -> tuple[list[sync.Outcome], list[Task]]:
        outcomes = take_in(queue, project, readings)
        return outcomes, [queue.tasks[task_id] for outcome in outcomes for task_id in outcome.added]

    outcomes, added = decision(draft) if draft else tasks.decide(project, decision)
    for (name, _, document), outcome in zip(readings, outcomes, strict=True):
        for line in _account(name, document, outcome):
            project.notify(line)
    return added


def _account(name: str, document: Document, outcome: sync.Outcome) -> list[str]:
    lines = [f"{name}: {document.kind} list, unit {document.unit}, order {document.order}; {len(outcome.added)} new"]
    if not document.items and not document.skipped:
        lines.append("  no tasks: the file has no boxes. A task is a line such as `- [ ] Add a login page`.")
    elif not document.items:
        lines.append("  no tasks: none of its boxes is one, for these reasons.")
    notes = [*document.skipped, *outcome.notes]
    notes += [(item.line, "already done") for item in document.items if item.state == "done"]
    notes += [(item.line, f"held: {item.held_because}") for item in document.items if item.state == "held"]
    by_reason: dict[str, list[int]] = {}
    for line, why in sorted(notes):
        by_reason.setdefault(why, []).append(line)
    lines += [f"  line {_ranges(numbers)}: {why}" for why, numbers in by_reason.items()]
    for why in dict.fromkeys(why for _, why in outcome.changes):
        lines.append(f"  task {listing(task_id for task_id, other in outcome.changes if other == why)}: {why}")
    return lines


def _ranges(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])]
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def changed_files(project: Project, queue: Queue) -> list[Reading]:
    """Files that differ from their last sync. One that cannot be read is left alone: it may be half saved."""
    readings = []
    for name, options in queue.ledger.task_files.items():
        try:
            if digest(files.read_text(path_of(project, name), outline.MAX_BYTES)) != options.digest:
                readings.append(read(project, name, options))
        except QueueError as error:
            project.notify(f"Not synced: {error.message}")
    return readings


def item_of(project: Project, queue: Queue, task: Task) -> Item | None:
    source = source_of(task)
    with suppress(QueueError):
        text = files.read_text(path_of(project, source.file), outline.MAX_BYTES)
        return marks.locate(text, source.file, queue.ledger.task_files.get(source.file, TaskFile()), source.anchor)
    return None


def specs_beside(project: Project, name: str) -> list[str]:
    """The documents that planning tools write next to a list, by paths that work from any worktree."""
    path = path_of(project, name)
    found = [each for pattern in _SPECS for each in sorted(path.parent.glob(pattern)) if each != path]
    tracked = project.repository.git.paths("ls-files", "--", *map(str, found)) if found and name != str(path) else []
    relative = {project.root / each: each for each in tracked}
    return [relative.get(each, str(each)) for each in found]
