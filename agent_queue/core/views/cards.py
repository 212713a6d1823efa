"""Tasks as the board shows them."""

from collections.abc import Mapping, Sequence

from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.views import Json, task_states
from agent_queue.core.views.tasks import goal_progress, standing_of

MAX_TEXT = 300


def cards(queue: Queue, shared_files: Sequence[str], stalled: Mapping[int, str]) -> list[Json]:
    """Return a card for every task that is not hidden, in the order of claims."""
    found = ranking.survey(queue, shared_files)
    tasks = [task for task in queue.everything() if not task.hidden]
    tasks.sort(key=ranking.claim_order(queue, None))
    progress: dict[int, Json] = {}
    if any(task.goal for task in tasks):
        progress = goal_progress(queue)
    return [_card(queue, task, found, progress, stalled) for task in tasks]


def _card(
    queue: Queue,
    task: Task,
    found: ranking.Survey,
    progress: Mapping[int, Json],
    stalled: Mapping[int, str],
) -> Json:
    """Return one task in as few bytes as the board needs, so rare fields are left out if empty."""
    note = stalled.get(task.id) or ranking.why_blocked(queue, task, found) or task.reason
    cost = task.usage.cost
    if task.goal:
        sums = progress[task.id]
        cost = sums["cost"]
        note = note or f"{sums['completed']} of {sums['total']} done"

    wait = found.blocked.get(task.id)
    view = {
        "id": task.id,
        "title": task.title[:MAX_TEXT],
        "status": task.status,
        "state": standing_of(task.status, task.goal, task.id in found.blocked),
        "tags": task.tags,
        "priority": task.priority_level,
        "since": _since(task),
        "cost": cost,
        "depends_on": task.depends_on,
    }
    rare = {
        "note": note and note[:MAX_TEXT],
        "is_stalled": task.id in stalled,
        "is_reverted": task_states.of(task) == "reverted",
        "has_landed": bool(task.commit or task.landed_before),
        "file_holder": wait.holder if isinstance(wait, ranking.WaitsForFile) else None,
        "missing": _missing_dependencies(queue, task),
        "agent": task.agent,
        "host": task.claim and task.claim.host,
        "assigned_to": task.assigned_to,
        "attempts": task.attempts,
        "parent": task.parent,
        "goal": task.goal,
    }
    return view | {name: value for name, value in rare.items() if value}


def totals(shown: Sequence[Json]) -> Json:
    """Return how many of these cards' tasks are done, of how many, and what all of them cost."""
    tasks = [card for card in shown if not card.get("goal")]
    return {
        "done": sum(card["status"] == "completed" for card in tasks),
        "total": sum(card["status"] != "cancelled" for card in tasks),
        "cost": round(sum(card["cost"] for card in tasks), 4),
    }


def _missing_dependencies(queue: Queue, task: Task) -> list[Json]:
    """Return what the task waits for that has no card, each with its name and the reason."""
    if task.status in FINISHED:
        return []
    found = []
    for dependency in graph.unmet(queue, task):
        if isinstance(dependency, str):
            found.append({"name": dependency[:MAX_TEXT], "why": "no such task"})
        elif (other := queue.find(dependency)) is None:
            found.append({"name": f"#{dependency}", "why": "no such task"})
        elif other.hidden:
            found.append({"name": f"#{dependency} {other.title[:MAX_TEXT]}", "why": "deleted"})
    return found


def _since(task: Task) -> float:
    """Return when the task came to its status, or the best guess if that is not on record."""
    if task.moved_at:
        return task.moved_at
    if task.completion:
        return task.completion.at
    return task.created_at


def search(queue: Queue, text: str) -> list[int]:
    """Return the ids of the tasks that have every word of the text.

    A word may also be the task's id or one of its tags, with or without a # before it.
    """
    words = text.casefold().split()

    def matches(task: Task) -> bool:
        parts = (
            task.title,
            task.description,
            task.agent or "",
            task.assigned_to or "",
            *task.tags,
            *task.files,
        )
        own_text = " ".join(parts).casefold()
        names = {str(task.id), *task.tags}
        return all(word in own_text or word.removeprefix("#") in names for word in words)

    return [task.id for task in queue.everything() if matches(task)]
