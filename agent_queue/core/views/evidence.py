"""A task's evidence in one line, and whether it proves the task."""

from agent_queue.core.gate import evidence
from agent_queue.core.model.task import Task

_JUDGES = {"agent": "reviewed", "person": "a person approved it"}


def line(task: Task) -> str | None:
    """Return the task's evidence in one line, with who let its work through.

    It is None for a task that has not come to the gate, or that a person has ticked.
    """
    found = task.gate.evidence
    if found is None:
        return None
    parts = ["nothing changed, on its agent's word"]
    if found.of:
        parts = list(evidence.in_words(found))
    if task.status in ("merging", "completed") and task.gate.judged_by:
        parts.append(_JUDGES[task.gate.judged_by])
    return "; ".join(parts)


def is_unproven(task: Task) -> bool:
    """Return whether it is ticked, or is about to be, on nothing but its author's word."""
    found = task.gate.evidence
    if found is None or task.status not in ("merging", "completed"):
        return False
    return not (task.gate.judged_by or evidence.is_proven(found))
