"""Tasks and their events, as JSON."""

from collections import defaultdict
from collections.abc import Sequence

from agent_queue.core.model.ledger import Event
from agent_queue.core.model.task import Task
from agent_queue.core.parse import priority_name
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.text import format_time, unique
from agent_queue.core.views import Json


def task_view(task: Task) -> Json:
    """Return a task as the JSON that every front end gives out."""
    view: Json = {
        "id": task.id,
        "title": task.title,
        "description": task.description,
        "tags": task.tags,
        "status": task.status,
        "priority": priority_name(task.priority_level),
        "priority_level": task.priority_level,
        "agent": task.agent,
        "assigned_to": task.assigned_to,
        "depends_on": task.depends_on,
        "branch": task.work.branch,
        "reason": task.reason,
        "source_file": task.source.file if task.source else None,
        "source_line": task.source.line if task.source else None,
        "meta": task.meta or {},
        "created_at": format_time(task.created_at),
        "updated_at": format_time(task.updated_at),
        "completed_at": format_time(task.completion.at if task.completion else None),
        "files": unique(task.files + task.named_files),
        "may_change": task.may_change,
        "parent": task.parent,
        "role": task.role,
        "attempts": task.attempts,
        "result": task.result,
        "commit": task.commit,
        "evidence": evidence_view(task),
        "needs": {"kind": task.needs.kind, "text": task.needs.text} if task.needs else None,
        "pull_request": task.proposal.url if task.proposal else None,
        "issue": task.issue.url if task.issue else None,
    }
    if task.usage.tokens or task.usage.cost:
        view |= {"tokens": task.usage.tokens, "cost": round(task.usage.cost, 4)}
    if task.gate.flaked:
        view["flaky"] = task.gate.flaked
    return view


def evidence_view(task: Task) -> Json | None:
    """Return the tests that prove the task's change, and those it changes or loses, if known."""
    found = task.gate.evidence
    if found is None or not found.is_known:
        return None
    return {
        "proving": found.proving,
        "changed": found.changed,
        "lost": found.lost,
        "could_not_load": found.unloaded,
    }


def waiting_view(task: Task) -> Json:
    """Return what a worker is told of a task that it has left for a person."""
    assert task.needs is not None
    status = f"needs_{task.needs.kind}"
    hint = "leave it to a person, and claim another task"
    return {"status": status, "id": task.id, "message": task.needs.text, "hint": hint}


def detailed_views(queue: Queue, tasks: Sequence[Task], shared_files: Sequence[str]) -> list[Json]:
    """Return the tasks as JSON, with why each is blocked and with each goal's progress."""
    found = ranking.survey(queue, shared_files)
    progress: dict[int, Json] = {}
    if any(task.goal for task in tasks):
        progress = goal_progress(queue)

    views = []
    for task in tasks:
        view = task_view(task)
        view["may_change"] = graph.permitted_globs(queue, task)
        if task.id in found.blocked:
            view["blocked"] = ranking.why_blocked(queue, task, found)
        if task.goal:
            view["progress"] = progress[task.id]
        views.append(view)
    return views


def goal_progress(queue: Queue) -> dict[int, Json]:
    """Return for each goal how many tasks below it are completed, of how many, and at what cost.

    Cancelled tasks and optional ones that are held do not count, but what they used does.
    """
    tasks = {task.id: task for task in queue.everything()}
    progress: dict[int, Json] = defaultdict(
        lambda: {"completed": 0, "total": 0, "tokens": 0, "cost": 0.0}
    )
    for task in tasks.values():
        counts = (
            not task.goal
            and task.status != "cancelled"
            and not (task.optional and task.status == "held")
        )
        goal = task if task.goal else tasks.get(task.parent or 0)
        while goal:
            sums = progress[goal.id]
            sums["total"] += counts
            sums["completed"] += counts and task.status == "completed"
            sums["tokens"] += task.usage.tokens
            sums["cost"] = round(sums["cost"] + task.usage.cost, 4)
            goal = tasks.get(goal.parent or 0)
    return progress


def event_view(event: Event) -> Json:
    """Return an event of the history as JSON."""
    return {
        "at": format_time(event.at),
        "event": event.kind,
        "id": event.task,
        "by": event.actor,
        "detail": event.detail,
    }


def is_goal(view: Json) -> bool:
    """Return whether a view from `detailed_views` is that of a goal."""
    return "progress" in view


def standing(view: Json) -> str:
    """Return a detailed view's status, with "pending" told apart into goal, blocked and ready."""
    return standing_of(view["status"], is_goal(view), "blocked" in view)


def standing_of(status: str, has_children: bool, is_blocked: bool) -> str:
    """Return the status, with "pending" told apart into "goal", "blocked" and "ready"."""
    if status != "pending":
        return status
    if has_children:
        return "goal"
    return "blocked" if is_blocked else "ready"
