"""These errors refuse a document that we cannot read as a list for certain."""

import shlex

from agent_queue.core.errors import QueueError
from agent_queue.core.tasklists.items import Document


def decompose_hint(path: str) -> str:
    return f"agent-queue decompose --from {shlex.quote(path)}"


def no_tasks(path: str, document: Document) -> QueueError:
    """Return the error for a file without tasks, which explains the first line passed over."""
    why = "A task is a line such as `- [ ] Add a login page`."
    if document.skipped:
        line, reason = min(document.skipped)
        why = f"Line {line} is none: {reason}."
    return QueueError(
        "no_tasks", f"{path} has no tasks that we can read. {why}", decompose_hint(path)
    )


def unclear(path: str, doubt: str) -> QueueError:
    message = (
        f"It is unclear what the tasks of {path} are: {doubt}. "
        "Have it rewritten, or choose with --unit."
    )
    return QueueError("unclear_list", message, decompose_hint(path))
