"""What a list, and the documents beside it, say about a task."""

from contextlib import suppress

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import TaskFile
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists.items import Item
from agent_queue.core.tasklists.matching import source_of
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists.list_paths import path_of
from agent_queue.system import files
from agent_queue.taskfile import marks, outline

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


def item_of(project: Project, queue: Queue, task: Task) -> Item | None:
    """Return the task's item as its list reads now, or None if it cannot be found there."""
    source = source_of(task)
    options = queue.ledger.task_files.get(source.file, TaskFile())
    with suppress(QueueError):
        text = files.read_text(path_of(project.main, source.file), outline.MAX_BYTES)
        return marks.locate(text, source.file, options, source.anchor)
    return None


def specs_beside(project: Project, name: str) -> list[str]:
    """Return the documents that planning tools write next to a list.

    The paths work from any worktree: relative for a tracked file, and absolute for any other.
    """
    path = path_of(project.main, name)
    found = []
    for pattern in _SPECS:
        found += [each for each in sorted(path.parent.glob(pattern)) if each != path]

    relative = {}
    is_inside_repository = name != str(path)
    if found and is_inside_repository:
        tracked = project.repository.git.paths("ls-files", "--", *map(str, found))
        relative = {project.root / each: each for each in tracked}
    return [relative.get(each, str(each)) for each in found]
