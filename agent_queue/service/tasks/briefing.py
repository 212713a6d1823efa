"""What the agent of a task is told of its surroundings, whether it is a run's or a worker."""

from pathlib import Path

from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.runs import neighbours
from agent_queue.core.tasks import graph
from agent_queue.core.text import clipped, listing, one_line, quoted, within_limit
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_context

MAX_PROSE = 3000
MAX_PREAMBLE = 4000
_GUIDE_FOLDERS = ("", ".github", "docs", "doc")


def sections(
    project: Project, queue: Queue, task: Task, room: int = neighbours.MAX_BYTES
) -> dict[str, str]:
    """Return the sections on the task's plan and its neighbours. These last get `room` bytes."""
    lines = [_goal_line(goal) for goal in reversed(graph.ancestors(queue, task))]
    if task.issue:  # not its address, where an agent would read strangers' comments
        lines.append("It comes from an issue, whose text is all above. Do not look the issue up.")
    if task.files:
        lines.append(f"Files: {listing(task.files, 40)}")

    preamble = ""
    if task.source:
        item = list_context.item_of(project, queue, task)
        headings = filter(None, (item.list_title, *item.headers)) if item else task.tags
        lines.append("From: " + " > ".join((task.source.file, *headings)))
        if specs := list_context.specs_beside(project, task.source.file):
            lines.append(f"Read as needed: {listing(specs, 12)}")
        if item:
            lines += _passages([item.prose], MAX_PROSE, task.source.file)
            preamble = "\n\n".join(_passages(list(item.preamble), MAX_PREAMBLE, task.source.file))
    elif task.tags:
        lines.append(f"Tags: {listing(task.tags)}")

    if guide := _contributing_guide(project.root):
        lines.append(f"The project's contributing guide is {guide}. Follow it.")
    return {
        "What the list says to every task": preamble,
        "Context": "\n".join(filter(None, lines)),
        **on_other_tasks(project, queue, task, room),
    }


def on_other_tasks(project: Project, queue: Queue, task: Task, room: int) -> dict[str, str]:
    """Return the sections on the task's neighbours, in `room` bytes."""
    layout = "--format=%(refname:lstrip=2) %(objectname)"
    branches = project.repository.git("for-each-ref", layout, "refs/heads/agent-queue/")
    heads = dict(line.split(" ") for line in branches.splitlines())
    return neighbours.sections(queue, task, heads, room)


def as_text(project: Project, queue: Queue, task: Task) -> str:
    """Return the sections as one text, for a worker."""
    found = sections(project, queue, task)
    return "\n\n".join(f"## {name}\n{text}" for name, text in found.items() if text)


def _goal_line(goal: Task) -> str:
    description = quoted(clipped(goal.description, MAX_PROSE))
    return f"Part of: {one_line(goal.title, 500)}\n{description}".strip()


def _passages(passages: list[str], limit: int, file: str) -> list[str]:
    """Return the list's passages within the limit, and say where to read on if any was cut."""
    kept = within_limit(passages, limit)
    if kept == passages:
        return kept
    return [*kept, f"Read the rest of that in {file} before you begin."]


def _contributing_guide(root: Path) -> str | None:
    """Return the path of the contributing guide, from the places where forges look for one."""
    for folder in _GUIDE_FOLDERS:
        for path in sorted((root / folder).glob("[Cc][Oo][Nn]*")):
            if path.stem.lower() == "contributing":
                return path.relative_to(root).as_posix()
    return None
