"""Telling a person from an agent, for commands that an agent may run with less effect."""

from agent_queue.core.errors import QueueError
from agent_queue.service.project.caller import require_person
from agent_queue.service.project.context import Project


def is_person(project: Project) -> bool:
    """Return False for a command that runs in an agent's worktree or environment."""
    try:
        require_person(project, "do this")
    except QueueError as error:
        if error.code != "not_a_person":
            raise
        return False
    return True
