"""These errors refuse a document that we cannot read as a list for certain."""

import shlex

from agent_queue.core.errors import QueueError
from agent_queue.core.tasklists.items import Document


def decompose_hint(path: str) -> str:
    return f"agent-queue decompose --from {shlex.quote(path)}"


def no_tasks(path: str, document: Document) -> QueueError:
    """Return the error for a file without tasks, which explains the first line passed over."""
    why = "A task is a line such as `- [ ] Add a login page`."
    if document.unit == "story":
        why = 'We look for an array such as "userStories", "stories" or "tasks".'
    elif document.unit == "issue":
        why = "We look for an issue of beads on each line."
    if document.skipped:
        line, reason = min(document.skipped)
        why = f"Line {line} is none: {reason}."
    return QueueError(
        "no_tasks", f"{path} has no tasks that we can read. {why}", decompose_hint(path)
    )


def wrong_unit(path: str, unit: str) -> QueueError:
    """Return the error for a list that has tasks, though none in the unit that was chosen."""
    message = f"{path} has no tasks in the unit {unit}, but can be read without --unit."
    return QueueError("no_tasks", message, f"agent-queue add-file {shlex.quote(path)}")


def unclear(path: str, doubt: str, units: dict[str, int]) -> QueueError:
    """Return the error for a list in doubt. `units` has those that read it, with their counts."""
    message = f"It is unclear what the tasks of {path} are: {doubt}. Have it rewritten"
    if units:
        choices = " or ".join(f"--unit {unit} ({count} to do)" for unit, count in units.items())
        message += f", or choose {choices}"
    return QueueError("unclear_list", f"{message}.", decompose_hint(path))
