"""Planning a queued goal in a detached process, since a planner can outlast a caller's limit."""

import sys
import time
from pathlib import Path
from typing import cast

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError, explained
from agent_queue.core.planner_reply import Strategy
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import editing
from agent_queue.core.tasks.transitions import require
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import is_goal
from agent_queue.runner import planner
from agent_queue.service import transaction
from agent_queue.service.project.context import Project
from agent_queue.service.project.locate import reopen
from agent_queue.service.tasklists import list_sync
from agent_queue.service.tasks import queries
from agent_queue.system import files, processes
from agent_queue.system.locks import is_locked, try_lock


def _path(project: Project, goal_id: int, kind: str) -> Path:
    """Return the path of the lock, the log or the failure record of a goal's planning."""
    return project.subfolder("plans") / f"goal-{goal_id}.{kind}"


def plan_and_queue(
    project: Project, goal_id: int, strategy: Strategy, wait: float, cancelled: IsCancelled = never
) -> Json:
    """Start planning a goal, or attach to the planning, and wait up to `wait` seconds for tasks.

    A failure is raised once, and the next call tries afresh.
    """
    deadline = time.monotonic() + wait
    has_started = False
    lock_path = _path(project, goal_id, "lock")
    failure_path = _path(project, goal_id, "failure")
    while True:
        is_planning = is_locked(lock_path)
        queue = project.store.read()
        goal = queue.get(goal_id)
        members = queries.listed(project, goal=goal_id) if goal.goal else []
        created = [task["id"] for task in members if not is_goal(task)]
        if created:
            return {
                "goal_id": goal_id,
                "strategy": (goal.meta or {}).get("strategy", strategy),
                "tasks_created": created,
                "count": len(created),
            }

        if not is_planning:
            failure = files.read_record(failure_path, tuple[str, str, str])
            failure_path.unlink(missing_ok=True)
            if failure:
                raise QueueError(*failure)
            if has_started:
                raise QueueError(
                    "planner_failed", "The planning process was ended.", "call it again"
                )
            require(goal, ("pending", "held"), "planned")
            planner.choose(project)  # This fails at once if no agent is installed.
            if lock := try_lock(lock_path):
                arguments = [str(project.folder), str(goal_id), strategy]
                processes.start_detached(__name__, arguments, lock, _path(project, goal_id, "log"))
                has_started = True

        if time.monotonic() >= deadline or cancelled():
            return {"goal_id": goal_id, "status": "planning", "hint": "call it again"}
        project.store.wait(queue.ledger.revision, 0.2)


def _plan(project: Project, goal_id: int, strategy: Strategy) -> None:
    """Have the planner write a task list for the goal, and queue its tasks under the goal."""
    goal = project.store.read().get(goal_id)
    wording = f"{goal.title}\n{goal.description}"
    plan = planner.decompose(project, wording, strategy, planner.choose(project))
    readings = list_sync.read_all(project, [Path(plan["file"])], None, None)

    def decision(queue: Queue) -> None:
        if not queue.children(goal_id):
            added = list_sync.take_in(queue, project, readings)[0].added
            editing.adopt(queue, goal_id, added, meta={"strategy": strategy})

    transaction.decide(project, decision)


def main() -> None:
    """Plan the goal that the arguments name, and leave any failure in a file for the caller."""
    with processes.take_over_lock():
        project = reopen(Path(sys.argv[1]))
        goal_id = int(sys.argv[2])
        try:
            _plan(project, goal_id, cast(Strategy, sys.argv[3]))
        except (QueueError, OSError) as error:
            failure = explained(error)
            record = (failure.code, failure.message, failure.hint)
            files.write_record(_path(project, goal_id, "failure"), record)


if __name__ == "__main__":
    main()
