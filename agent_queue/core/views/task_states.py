"""What has become of a task, in the one word that every page and report uses for it."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal

from agent_queue.core.model.task import Task
from agent_queue.core.tasks import undoing

State = Literal[
    "needs_answer",
    "needs_help",
    "needs_approval",
    "taken_over",
    "failed",
    "stopped",
    "reverted",
    "held",
    "unfinished",
    "working",
    "landing",
    "to_be_merged",
    "landed",
    "no_change",
    "marked_done",
    "cancelled",
    "not_started",
]

# Each state has its words, and the count that it goes to. The counts add up to all of the tasks.
STATES: dict[State, tuple[str, str]] = {
    "needs_answer": ("Needs an answer", "waiting for you"),
    "needs_help": ("Needs help", "waiting for you"),
    "needs_approval": ("Needs approval", "waiting for you"),
    "taken_over": ("Taken over by hand", "waiting for you"),
    "failed": ("Failed", "failed"),
    "stopped": ("Stopped", "unfinished"),
    "reverted": ("Reverted", "reverted"),
    "held": ("Held", "held"),
    "unfinished": ("Unfinished", "unfinished"),
    "working": ("Being worked on", "under way"),
    "landing": ("Landing", "under way"),
    "to_be_merged": ("To be merged", "to be merged"),
    "landed": ("Landed", "done"),
    "no_change": ("Needed no change", "done"),
    "marked_done": ("Marked as done, with no commit", "done"),
    "cancelled": ("Cancelled", "cancelled"),
    "not_started": ("Not started", "not started"),
}
_NEEDS: dict[str, State] = {
    "answer": "needs_answer",
    "help": "needs_help",
    "approval": "needs_approval",
}
_ALWAYS_COUNTED = ("done", "waiting for you", "failed")


def of(task: Task, stalled: Collection[int] = ()) -> State:
    """Return the task's state. `stalled` has the claimed tasks on which nobody works any more."""
    if task.needs:
        return _NEEDS[task.needs.kind]
    if task.id in stalled:
        return "stopped"

    match task.status:
        case "completed":
            return _how_completed(task)
        case "merging":
            return "to_be_merged" if task.awaits_merge else "landing"
        case "in-progress":
            return "taken_over" if task.takeover else "working"
        case "held":
            return "reverted" if undoing.is_reverted(task) else "held"
        case "pending":
            return "unfinished" if task.has_begun else "not_started"
    return task.status


def _how_completed(task: Task) -> State:
    if task.commit:
        return "landed"
    evidence = task.gate.evidence
    return "no_change" if evidence and not evidence.of else "marked_done"


def counts(states: Iterable[State]) -> dict[str, int]:
    """Return how many tasks each count has. The rarer counts are left out if they are nought."""
    found = Counter(STATES[state][1] for state in states)
    names = dict.fromkeys([*_ALWAYS_COUNTED, *(name for _, name in STATES.values())])
    return {name: found[name] for name in names if found[name] or name in _ALWAYS_COUNTED}
