"""What `status` says: the counts, and why nothing moves."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from agent_queue.core import breakers
from agent_queue.core.model.status import FINISHED, STATUSES
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.text import format_duration, listing, unique
from agent_queue.core.views import Json, stalls
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.stalls import Runs

_MAX_LISTED = 10


def status_view(queue: Queue, shared_files: Sequence[str], runs: Runs | None = None) -> Json:
    """Return the counts, who works on what, the problems, and why nothing moves if that is so."""
    counts = Counter(task.status for task in queue.tasks.values())
    by_status = {
        status: counts[status] + queue.ledger.archived.get(status, 0) for status in STATUSES
    }
    found = ranking.survey(queue, shared_files)
    stalled = stalls.stalled(queue, runs)
    problems = [
        f"task {task_id} has stopped: {why}; agent-queue run" for task_id, why in stalled.items()
    ]
    problems += _problems(queue, found)

    if any(task.id not in stalled for task in queue.active()):
        idle = None
    elif stalled:
        idle = problems[0]
    else:
        idle = _why_idle(queue, found, problems, has_run=bool(runs and runs.names))

    file_waits = [
        {"id": task_id, "file": wait.file, "task": wait.holder}
        for task_id, wait in found.blocked.items()
        if isinstance(wait, ranking.WaitsForFile)
    ]
    return {
        "total": sum(by_status.values()),
        "counts": by_status,
        "ready": len(found.ready),
        "blocked": len(found.blocked),
        "agents": _claims_by_agent(queue),
        "waiting_for_files": file_waits[:_MAX_LISTED],
        "problems": problems[:_MAX_LISTED],
        "idle": idle,
    }


def _claims_by_agent(queue: Queue) -> dict[str, list[Json]]:
    """Return the tasks that each agent holds, with how long it has had them and has left."""
    agents: dict[str, list[Json]] = defaultdict(list)
    for task in queue.active():
        if claim := task.claim:
            view = {
                "id": task.id,
                "title": task.title,
                "status": task.status,
                "host": claim.host,
                "seconds": round(queue.now - claim.started_at),
                "lease_left": round(claim.expires_at - queue.now),
            }
            agents[claim.agent].append(view)
    return agents


def _problems(queue: Queue, found: ranking.Survey) -> list[str]:
    """Return a line for each thing that only a person can put right."""
    _, cycles = graph.untangle(graph.edges(queue))
    problems = [f"cycle: {' -> '.join(map(str, cycle))}" for cycle in cycles]
    for task in queue.tasks.values():
        if task.needs:
            problems.append(f"task {task.id} needs {task.needs.kind}; agent-queue inbox")
        elif task.status == "failed":
            problems.append(f"task {task.id} failed; agent-queue retry {task.id}")
        elif task.id in found.blocked and any(graph.dead_ends(queue, task)):
            problems.append(f"task {task.id} {ranking.why_blocked(queue, task, found)}")
    return problems + _pauses(queue)


def _pauses(queue: Queue) -> list[str]:
    """Return a line for each agent or profile whose circuit breaker is open."""
    lines = []
    for name, breaker in queue.ledger.breakers.items():
        if breakers.state(queue, name) == "open":
            left = format_duration((breaker.open_until or 0) - queue.now)
            lines.append(f"{name} is paused for {left}: {breaker.reason}")
    return lines


def _why_idle(queue: Queue, found: ranking.Survey, problems: list[str], has_run: bool) -> str:
    """Return the first reason why no task is under way, with the command that would help."""
    if found.ready:
        return _why_unclaimed(queue, found.ready, has_run)
    if problems:
        return problems[0]
    if waiting := pull_views.lines(pull_views.open_view(queue)):
        pulls = listing(waiting, 3)
        return f"it waits for the merge of {pulls}; agent-queue run --watch follows that"
    if held := [task.id for task in queue.tasks.values() if task.status == "held"]:
        return f"what is left is held ({listing(held)}): agent-queue unhold {held[0]}"
    if goals := [task.id for task in queue.tasks.values() if task.status not in FINISHED]:
        return f"goal {goals[0]} has no tasks: agent-queue add TITLE --parent {goals[0]}"
    if queue.ledger.last_task:
        return "everything is done"
    return "the queue is empty: agent-queue add-file tasks.md"


def _why_unclaimed(queue: Queue, ready: Sequence[Task], has_run: bool) -> str:
    """Return why no agent has claimed any of the tasks that are ready."""
    if all(task.assigned_to for task in ready):
        assignees = unique(str(task.assigned_to) for task in ready)
        return f"what is ready is assigned to {listing(assignees)}"
    if pauses := _pauses(queue):
        return f"{len(ready)} ready, but {pauses[0]}"
    if not has_run:
        return f"{len(ready)} ready, but no agent is working: agent-queue run"

    waiting = f"{len(ready)} ready, and a run is waiting to start"
    delayed = [task for task in ready if task.delay]
    if delayed and delayed[0].reason:
        return f"{waiting}: {delayed[0].reason}"
    return waiting
