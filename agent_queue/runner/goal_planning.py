"""Planning a queued goal in a detached process, since a planner can outlast any caller's time limit."""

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
    return project.subfolder("plans") / f"goal-{goal_id}.{kind}"


def plan_and_queue(
    project: Project, goal_id: int, strategy: Strategy, wait: float, cancelled: IsCancelled = never
) -> Json:
    """Start the planning, or attach to it. A failure is told once, and the next call tries afresh."""
    deadline, started = time.monotonic() + wait, False
    lock_path, failure_path = _path(project, goal_id, "lock"), _path(project, goal_id, "failure")
    while True:
        is_planning = is_locked(lock_path)
        queue = project.store.read()
        goal = queue.get(goal_id)
        if goal.goal and (
            created := [task for task in queries.listed(project, goal=goal_id) if not is_goal(task)]
        ):
            used = (goal.meta or {}).get("strategy", strategy)
            return {
                "goal_id": goal_id,
                "strategy": used,
                "tasks_created": [t["id"] for t in created],
                "count": len(created),
            }
        if not is_planning:
            failure = files.read_record(failure_path, tuple[str, str, str])
            failure_path.unlink(missing_ok=True)
            if failure or started:
                raise QueueError(
                    *failure
                    or ("planner_failed", "The planning process was ended.", "call it again")
                )
            require(goal, ("pending", "held"), "planned")
            planner.choose(project)
            if lock := try_lock(lock_path):
                arguments = [str(project.folder), str(goal_id), strategy]
                processes.start_detached(__name__, arguments, lock, _path(project, goal_id, "log"))
                started = True
        if time.monotonic() >= deadline or cancelled():
            return {"goal_id": goal_id, "status": "planning", "hint": "call it again"}
        project.store.wait(queue.ledger.revision, 0.2)


def _plan(project: Project, goal_id: int, strategy: Strategy) -> None:
    goal = project.store.read().get(goal_id)
    path = planner.decompose(
        project, f"{goal.title}\n{goal.description}", strategy, planner.choose(project)
    )["file"]
    readings = list_sync.read_all(project, [Path(path)], None, None)

    def decision(queue: Queue) -> None:
        if not queue.children(goal_id):
            added = list_sync.take_in(queue, project, readings)[0].added
            editing.adopt(queue, goal_id, added, meta={"strategy": strategy})

    transaction.decide(project, decision)


def main() -> None:
    with processes.take_over_lock():
        project, goal_id = reopen(Path(sys.argv[1])), int(sys.argv[2])
        try:
            _plan(project, goal_id, cast(Strategy, sys.argv[3]))
        except (QueueError, OSError) as error:
            files.write_record(
                _path(project, goal_id, "failure"), tuple(explained(error).as_json().values())
            )


if __name__ == "__main__":
    main()
