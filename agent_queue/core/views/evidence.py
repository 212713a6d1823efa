"""A task's evidence in one line, and whether it proves the task."""

from agent_queue.core.gate import evidence
from agent_queue.core.model.task import Task

_JUDGES = {"agent": "reviewed", "person": "a person approved it"}


def line(task: Task) -> str | None:
    """Return None for a task that has not come to the gate, or that a person has ticked."""
    found = task.gate.evidence
    if found is None:
        return None
    parts = evidence.in_words(found) if found.of else ["nothing changed, on its agent's word"]
    is_through = task.status in ("merging", "completed")
    return "; ".join(
        [*parts, *([_JUDGES[task.gate.judged_by]] if is_through and task.gate.judged_by else [])]
    )


def is_unproven(task: Task) -> bool:
    """Return whether it is ticked, or is about to be, on nothing but its author's word."""
    found = task.gate.evidence
    if found is None or task.status not in ("merging", "completed"):
        return False
    return not (task.gate.judged_by or evidence.is_proven(found))
