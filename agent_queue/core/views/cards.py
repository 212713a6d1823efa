"""Tasks as the board shows them."""

from collections.abc import Mapping, Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.views import Json, pulls, report
from agent_queue.core.views.tasks import goal_progress, standing_of

MAX_TEXT = 300


def cards(queue: Queue, shared_files: Sequence[str], stalled: Mapping[int, str]) -> list[Json]:
    """Every task, in the order of claims, and in as few bytes as the board needs."""
    found, tasks = (
        ranking.survey(queue, shared_files),
        [task for task in queue.everything() if not task.hidden],
    )
    progress = goal_progress(queue) if any(task.goal for task in tasks) else {}

    def card(task: Task) -> Json:
        sums = progress[task.id] if task.goal else None
        note = stalled.get(task.id) or ranking.why_blocked(queue, task, found) or task.reason
        wait = found.blocked.get(task.id)
        view = {
            "id": task.id,
            "title": task.title[:MAX_TEXT],
            "status": task.status,
            "state": standing_of(task.status, task.goal, task.id in found.blocked),
            "tags": task.tags,
            "priority": task.priority_level,
            "since": _since(task),
            "cost": sums["cost"] if sums else task.usage.cost,
            "depends_on": task.depends_on,
        }
        rare = {
            "note": note[:MAX_TEXT]
            if note
            else sums and f"{sums['completed']} of {sums['total']} done",
            "is_stalled": task.id in stalled,
            "file_holder": wait.holder if isinstance(wait, ranking.WaitsForFile) else None,
            "agent": task.agent,
            "host": task.claim and task.claim.host,
            "assigned_to": task.assigned_to,
            "attempts": task.attempts,
            "parent": task.parent,
            "goal": task.goal,
        }
        return view | {name: value for name, value in rare.items() if value}

    return [card(task) for task in sorted(tasks, key=ranking.claim_order(queue, None))]


def _since(task: Task) -> float:
    if task.moved_at:
        return task.moved_at
    return task.completion.at if task.completion else task.created_at


def inbox(queue: Queue) -> Json:
    dependants = graph.dependants(queue)
    needs = []
    for entry in report.needs_you(queue):
        task = queue.get(entry["id"]) if entry["id"] else None
        offer = (task.gate if task else queue.ledger.branch_gates[entry["title"]]).offer
        links = (
            {
                "issue": task.issue and task.issue.url,
                "pull_request": task.proposal and task.proposal.url,
            }
            if task
            else {}
        )
        needs.append(entry | links | {"change": offer and offer.change})
    failed = [
        {
            "id": task.id,
            "title": task.title,
            "reason": task.reason,
            "dependants": dependants.get(task.id, []),
        }
        for task in queue.tasks.values()
        if task.status == "failed" and not task.hidden
    ]
    return {"needs": needs, "failed": failed, "pull_requests": pulls.open_view(queue)}


def search(queue: Queue, text: str) -> list[int]:
    """The tasks that have every word. One with # before it is an id or a tag, if it is not in the text."""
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
        own_text, names = " ".join(parts).casefold(), {str(task.id), *task.tags}
        return all(word in own_text or word.removeprefix("#") in names for word in words)

    return [task.id for task in queue.everything() if matches(task)]
