"""What `claim` tells a person who takes a task over."""

import shlex

from agent_queue.cli.session import task_line
from agent_queue.core.text import last_lines
from agent_queue.core.views import Json
from agent_queue.runner import presets
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import take_over

_MAX_OUTPUT = 1200
_HEADINGS = {
    "answer": "Its agent asked",
    "help": "Its agent was blocked",
    "approval": "It waited for approval",
    "failed": "It had failed",
}


def take(project: Project, task_id: int, lease: float | None, worktree: bool) -> Json:
    """Take the task over, and add how to resume its agent's conversation, or why one cannot."""
    view = take_over.take(project, task_id, lease, worktree)
    found = presets.Resumption()
    if worktree:  # Anywhere else, the agent would edit the wrong files.
        found = presets.resumption(take_over.conversation(project, task_id))
    return view | {"resume": found.command, "why_no_resume": found.why_not}


def text(view: Json) -> str:
    """Return why the task waited, and the commands that a person needs next."""
    lines = [task_line(view)]
    if waited := view["waited"]:
        told = [waited["context"], waited["text"]]
        if waited["kind"] == "failed":
            told.append(last_lines(view.get("last_failure", ""), _MAX_OUTPUT))
        lines.append(f"{_HEADINGS[waited['kind']]}:")
        lines += [f"    {line}" for part in told for line in part.splitlines()]

    task_id = view["id"]
    place = view.get("folder") or view.get("worktree")
    if place:
        lines.append(f"Go to its work:    cd {shlex.quote(place)}")
    else:
        lines.append(f"Get its work:      agent-queue claim {task_id} --worktree")
    if view["resume"]:
        lines.append(f"Resume its agent:  {view['resume']}")
    elif view["why_no_resume"]:
        lines.append(f"Its agent cannot be resumed: {view['why_no_resume']}.")
        lines.append(f"Read what it did:  agent-queue logs {task_id}")
    lines.append(f"Land it:           agent-queue done {task_id}")
    lines.append(f"Or put it back:    agent-queue release {task_id}")
    return "\n".join(lines)
