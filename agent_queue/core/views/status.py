"""What `status` says: the counts, and why nothing moves."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from agent_queue.core import breakers
from agent_queue.core.model.status import FINISHED, STATUSES
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.text import format_duration, listing, unique
from agent_queue.core.views import Json, stalls
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.stalls import Runs


def status_view(queue: Queue, shared_files: Sequence[str], runs: Runs | None = None) -> Json:
    counts = Counter(task.status for task in queue.tasks.values())
    found = ranking.survey(queue, shared_files)
    agents: dict[str, list[Json]] = defaultdict(list)
    for task in queue.active():
        if claim := task.claim:
            work = {"id": task.id, "title": task.title, "status": task.status, "host": claim.host}
            times = {
                "seconds": round(queue.now - claim.started_at),
                "lease_left": round(claim.expires_at - queue.now),
            }
            agents[claim.agent].append(work | times)
    by_status = {
        status: counts[status] + queue.ledger.archived.get(status, 0) for status in STATUSES
    }
    stalled = stalls.stalled(queue, runs)
    problems = [
        f"task {task_id} has stopped: {why}; agent-queue run" for task_id, why in stalled.items()
    ]
    problems += _problems(queue, found)
    is_moving = any(task.id not in stalled for task in queue.active())
    idle = problems[0] if stalled else _why_idle(queue, found, problems, bool(runs and runs.names))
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
        "agents": agents,
        "waiting_for_files": file_waits[:10],
        "problems": problems[:10],
        "idle": None if is_moving else idle,
    }


def _problems(queue: Queue, found: ranking.Survey) -> list[str]:
    """What only a person can put right."""
    problems = [
        f"cycle: {' -> '.join(map(str, cycle))}" for cycle in graph.untangle(graph.edges(queue))[1]
    ]
    for task in queue.tasks.values():
        if task.needs:
            problems.append(f"task {task.id} needs {task.needs.kind}; agent-queue inbox")
        elif task.status == "failed":
            problems.append(f"task {task.id} failed; agent-queue retry {task.id}")
        elif task.id in found.blocked and any(
            _is_stuck(queue, other) for other in graph.unmet(queue, task)
        ):
            problems.append(f"task {task.id} {ranking.why_blocked(queue, task, found)}")
    return problems + _pauses(queue)


def _pauses(queue: Queue) -> list[str]:
    return [
        f"{name} is paused for {format_duration((breaker.open_until or 0) - queue.now)}: {breaker.reason}"
        for name, breaker in queue.ledger.breakers.items()
        if breakers.state(queue, name) == "open"
    ]


def _is_stuck(queue: Queue, dependency: int | str) -> bool:
    other = queue.find(dependency) if isinstance(dependency, int) else None
    return other is None or other.status in ("failed", "held", "cancelled")


def _why_idle(queue: Queue, found: ranking.Survey, problems: list[str], has_run: bool) -> str:
    if any(not task.assigned_to for task in found.ready):
        if pauses := _pauses(queue):
            return f"{len(found.ready)} ready, but {pauses[0]}"
        if has_run:
            setback = next((task.reason for task in found.ready if task.delay), None)
            return f"{len(found.ready)} ready, and a run is waiting to start{f': {setback}' if setback else ''}"
        return f"{len(found.ready)} ready, but no agent is working: agent-queue run"
    if found.ready:
        return f"what is ready is assigned to {listing(unique(str(task.assigned_to) for task in found.ready))}"
    if problems:
        return problems[0]
    if waiting := pull_views.lines(pull_views.open_view(queue)):
        return (
            f"it waits for the merge of {listing(waiting, 3)}; agent-queue run --watch follows that"
        )
    if held := [task.id for task in queue.tasks.values() if task.status == "held"]:
        return f"what is left is held ({listing(held)}): agent-queue unhold {held[0]}"
    if goals := [task.id for task in queue.tasks.values() if task.status not in FINISHED]:
        return f"goal {goals[0]} has no tasks: agent-queue add TITLE --parent {goals[0]}"
    return (
        "everything is done"
        if queue.ledger.last_task
        else "the queue is empty: agent-queue add-file tasks.md"
    )
