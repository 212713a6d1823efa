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
    source = source_of(task)
    with suppress(QueueError):
        text = files.read_text(path_of(project, source.file), outline.MAX_BYTES)
        return marks.locate(
            text, source.file, queue.ledger.task_files.get(source.file, TaskFile()), source.anchor
        )
    return None


def specs_beside(project: Project, name: str) -> list[str]:
    """The documents that planning tools write next to a list, by paths that work from any worktree."""
    path = path_of(project, name)
    found = [
        each for pattern in _SPECS for each in sorted(path.parent.glob(pattern)) if each != path
    ]
    tracked = (
        project.repository.git.paths("ls-files", "--", *map(str, found))
        if found and name != str(path)
        else []
    )
    relative = {project.root / each: each for each in tracked}
    return [relative.get(each, str(each)) for each in found]
