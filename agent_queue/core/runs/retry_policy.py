"""When a run may try again after a fault that was not a task's, and when it stops."""

from collections import defaultdict
from math import inf
from typing import NamedTuple

from agent_queue.core.checks.results import CANNOT_FAIL
from agent_queue.core.errors import DOCTOR, QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.landing import verdicts
from agent_queue.core.model.status import Excused
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

# Seconds to wait after each fault in a row that is not the task's. When they run out, this run leaves the task alone.
_PAUSES = {
    "remote_unreachable": (2, 10, 30, 60, 120, 300),
    pulls.GONE: (2, 12, 30, 120),
    "target_busy": (5, 30, 120),
    "push_failed": (2, 10, 30, 60, 120, 300),
    "remote_locked": (5, 30, 120),
    "disk_full": (5, 30, 120, 300),
    "setup_failed": (1, 5),
    "git_killed": (1, 1, 5, 5, 30),
    "git_timeout": (1, 30),
}
_USUAL_PAUSES = (1,)
_REFUSALS = (
    "push_rejected",
    "remote_auth",
    "no_target",
    "no_agent",
    "hook_broken",
    "lander_failed",
)
_NEVER_RETRIED = (*_REFUSALS, "merge_cancelled", "target_red", "no_check", CANNOT_FAIL)
# These would meet every other task too.
_STOPS_THE_RUN = (
    *_REFUSALS,
    "remote_unreachable",
    "push_failed",
    "remote_locked",
    "setup_failed",
    "disk_full",
)


class Run(NamedTuple):
    began: float
    clone: str = ""


def resume_at(queue: Queue, task: Task, run: Run) -> float:
    """When this run may take the task again."""
    delay = task.delay
    if not isinstance(delay, Excused) or delay.at < run.began or delay.clone not in ("", run.clone):
        return 0
    if _is_over(queue, delay):
        return 0
    pauses = () if delay.code in _NEVER_RETRIED else _PAUSES.get(delay.code, _USUAL_PAUSES)
    return delay.at + pauses[delay.times - 1] if delay.times <= len(pauses) else inf


def _is_over(queue: Queue, delay: Excused) -> bool:
    return delay.code == "target_red" and verdicts.has_passed_since(queue, delay.at)


def _excused(queue: Queue) -> list[tuple[Task, Excused]]:
    pending = (task for task in queue.tasks.values() if task.delay and task.status == "pending")
    return [(task, task.delay) for task in pending if isinstance(task.delay, Excused)]


def given_up(queue: Queue, run: Run) -> list[tuple[Task, Excused]]:
    return [(task, delay) for task, delay in _excused(queue) if resume_at(queue, task, run) == inf]


def waiting_for_green(queue: Queue, run: Run) -> list[Task]:
    return [task for task, delay in given_up(queue, run) if delay.code == "target_red"]


def stalled(queue: Queue) -> dict[tuple[str, str], list[int]]:
    """The pending tasks that something outside them has stopped, by its description and its remedy."""
    found = defaultdict(list)
    for task, delay in _excused(queue):
        if delay.hint and not _is_over(queue, delay):
            remedy = "mend what that names" if delay.hint == DOCTOR else delay.hint
            found[task.reason or delay.code, f"{remedy}; agent-queue run"].append(task.id)
    return found


def why_stop(queue: Queue, run: Run) -> QueueError | None:
    for task, delay in given_up(queue, run):
        if delay.code in _STOPS_THE_RUN:
            remedy = delay.hint or "mend that"
            return QueueError(
                "run_stopped", task.reason or delay.code, f"{remedy}; then: agent-queue run"
            )
    return None
