"""When a run may try again after a fault that was not a task's, and when it stops."""

import logging
from collections import defaultdict
from collections.abc import Collection
from math import inf
from typing import NamedTuple

from agent_queue.core import push_refusals
from agent_queue.core.checks.results import CANNOT_FAIL
from agent_queue.core.errors import DOCTOR, QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.landing import verdicts
from agent_queue.core.model.status import Excused
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

log = logging.getLogger(__name__)

# Seconds to wait after each fault in a row that is not the task's. When they run out, this run
# leaves the task alone.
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
    """This identifies a run by when it began, and in which clone."""

    began: float
    clone: str = ""


def resume_at(queue: Queue, task: Task, run: Run) -> float:
    """Return when this run may take the task again: 0 for at once, and infinity for never.

    Only a fault that was met during this run, and that concerns its clone, delays the task.
    """
    delay = task.delay
    if not isinstance(delay, Excused) or delay.at < run.began or delay.clone not in ("", run.clone):
        return 0
    if _is_over(queue, delay):
        return 0
    return delay.at + _pause_after(delay)


def _pause_after(delay: Excused) -> float:
    """Return the seconds to wait after this fault, or infinity if it is not tried again."""
    pauses = _PAUSES.get(delay.code, _USUAL_PAUSES)
    if delay.code in _NEVER_RETRIED or delay.times > len(pauses):
        return inf
    return pauses[delay.times - 1]


def log_pause(task: Task) -> None:
    """Log how long a run leaves a task alone that has just been excused."""
    if not isinstance(task.delay, Excused):
        return
    pause = _pause_after(task.delay)
    if pause == inf:
        log.info("Task %d is set aside by this run, since a retry would meet that fault", task.id)
    else:
        log.info("Task %d is tried again in %d s, in case that fault passes", task.id, pause)


def _is_over(queue: Queue, delay: Excused) -> bool:
    """Return whether the fault was a red target, and the target has passed since."""
    return delay.code == "target_red" and verdicts.has_passed_since(queue, delay.at)


def _excused(queue: Queue) -> list[tuple[Task, Excused]]:
    """Return the pending tasks that were stopped through no fault of theirs, with the delays."""
    pending = (task for task in queue.tasks.values() if task.delay and task.status == "pending")
    return [(task, task.delay) for task in pending if isinstance(task.delay, Excused)]


def given_up(queue: Queue, run: Run) -> list[tuple[Task, Excused]]:
    """Return the excused tasks that this run will not try again, each with its delay."""
    return [(task, delay) for task, delay in _excused(queue) if resume_at(queue, task, run) == inf]


def waiting_for_green(queue: Queue, run: Run) -> list[Task]:
    """Return the tasks that this run leaves alone until the target passes its check."""
    return [task for task, delay in given_up(queue, run) if delay.code == "target_red"]


def stalled(
    queue: Queue, is_running: bool = False, but_for: Collection[str] = ()
) -> dict[tuple[str, str], list[int]]:
    """Return the pending tasks that an outside fault has stopped, by its reason and remedy.

    Those that a run is about to try again are left out, and so are faults with the given codes.
    """
    found = defaultdict(list)
    for task, delay in _excused(queue):
        if delay.code in but_for or (is_running and _pause_after(delay) < inf):
            continue
        if delay.hint and not _is_over(queue, delay):
            remedy = "fix what that names" if delay.hint == DOCTOR else delay.hint
            found[task.reason or delay.code, f"{remedy}; agent-queue run"].append(task.id)
    return found


def why_stop(queue: Queue, run: Run, is_over: bool = False) -> QueueError | None:
    """Return the error that ends this run, if it gave up on a fault that every task would meet."""
    stopped = given_up(queue, run)
    for task, delay in stopped:
        # A refusal in unknown words may be of this one commit, until another meets it too.
        # Once the run is over, it is told all the same.
        is_alone = not is_over and sum(other.code == delay.code for _, other in stopped) == 1
        if is_alone and push_refusals.may_be_one_commits(delay.code, task.reason or ""):
            continue
        if delay.code in _STOPS_THE_RUN:
            remedy = delay.hint or "fix that"
            return QueueError(
                "run_stopped", task.reason or delay.code, f"{remedy}; then: agent-queue run"
            )
    return None
