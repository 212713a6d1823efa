"""Tasks as the board shows them."""

from collections.abc import Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import goal_progress, standing_of


def cards(queue: Queue, shared_files: Sequence[str]) -> list[Json]:
    """Every task, in as few bytes as the board needs."""
    found, tasks = ranking.survey(queue, shared_files), [task for task in queue.everything() if not task.hidden]
    progress = goal_progress(queue) if any(task.goal for task in tasks) else {}

    def card(task: Task) -> Json:
        sums = progress[task.id] if task.goal else None
        note = ranking.why_blocked(queue, task, found) or task.reason
        return {
            "id": task.id,
            "title": task.title[:300],
            "state": standing_of(task.status, task.goal, task.id in found.blocked),
            "note": note[:300] if note else sums and f"{sums['completed']} of {sums['total']} done",
            "tags": task.tags,
            "agent": task.agent,
            "host": task.claim and task.claim.host,
            "assigned_to": task.assigned_to,
            "priority": task.priority_level,
            "since": task.claim.started_at
            if task.claim
            else task.completion.at
            if task.completion
            else task.created_at,
            "attempts": task.attempts,
            "cost": sums["cost"] if sums else task.usage.cost,
            "depends_on": task.depends_on,
            "parent": task.parent,
            "goal": task.goal,
        }

    return [card(task) for task in tasks]
