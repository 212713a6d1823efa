"""Which queue this is, and which repository it belongs to."""

from agent_queue.core.errors import QueueError


def not_a_repository() -> QueueError:
    return QueueError("not_a_repository", "This is not inside a git repository.", "cd into one, or: git init")
