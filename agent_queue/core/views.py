"""The JSON that every face gives out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from agent_queue.core import breakers, graph, landings, ranking
from agent_queue.core.model import FINISHED, STATUSES, Event, Landing, Task
from agent_queue.core.queue import Queue
from agent_queue.core.values import format_time, listing, one_line, priority_name, unique

Json = dict[str, Any]


def task_view(task: Task) -> Json:
    return {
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
        "branch": task.branch,
        "reason": task.reason,
        "source_file": task.source.file if task.source else None,
        "source_line": task.source.line if task.source else None,
        "meta": task.meta or {},
        "created_at": format_time(task.created_at),
        "updated_at": format_time(task.updated_at),
        "completed_at": format_time(task.completed_at),
        "files": unique(task.files + task.named_files),
        "parent": task.parent,
        "role": task.role,
        "attempts": task.attempts,
        "result": task.result,
        "commit": task.commit,
    } | ({"tokens": task.tokens, "cost": round(task.cost, 4)} if task.tokens or task.cost else {})


def detailed_views(queue: Queue, tasks: Sequence[Task], shared_files: Sequence[str]) -> list[Json]:
    """Tasks with what is derived: why each is blocked, and each goal's progress."""
    found = ranking.survey(queue, shared_files)
    progress = goal_progress(queue) if any(task.goal for task in tasks) else {}
    return [
        task_view(task)
        | ({"blocked": ranking.why_blocked(queue, task, found)} if task.id in found.blocked else {})
        | ({"progress": progress[task.id]} if task.goal else {})
        for task in tasks
    ]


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
            "state": _standing(task.status, task.goal, task.id in found.blocked),
            "note": note[:300] if note else sums and f"{sums['completed']} of {sums['total']} done",
            "tags": task.tags,
            "agent": task.agent,
            "host": task.claim and task.claim.host,
            "assigned_to": task.assigned_to,
            "priority": task.priority_level,
            "since": task.claim.started_at if task.claim else task.completed_at or task.created_at,
            "attempts": task.attempts,
            "cost": sums["cost"] if sums else task.cost,
            "depends_on": task.depends_on,
            "parent": task.parent,
            "goal": task.goal,
        }

    return [card(task) for task in tasks]


def goal_progress(queue: Queue) -> dict[int, Json]:
    tasks = {task.id: task for task in queue.everything()}
    progress: dict[int, Json] = defaultdict(lambda: {"completed": 0, "total": 0, "tokens": 0, "cost": 0.0})
    for task in tasks.values():
        counts = not task.goal and task.status != "cancelled" and not (task.optional and task.status == "held")
        goal = task if task.goal else tasks.get(task.parent or 0)
        while goal:
            sums = progress[goal.id]
            sums["total"] += counts
            sums["completed"] += counts and task.status == "completed"
            sums["tokens"] += task.tokens
            sums["cost"] = round(sums["cost"] + task.cost, 4)
            goal = tasks.get(goal.parent or 0)
    return progress


def event_view(event: Event) -> Json:
    return {
        "at": format_time(event.at),
        "event": event.kind,
        "id": event.task,
        "by": event.actor,
        "detail": event.detail,
    }


def status_view(queue: Queue, shared_files: Sequence[str]) -> Json:
    counts = Counter(task.status for task in queue.tasks.values())
    found = ranking.survey(queue, shared_files)
    agents: dict[str, list[Json]] = defaultdict(list)
    for task in queue.active():
        if claim := task.claim:
            work = {"id": task.id, "title": task.title, "status": task.status, "host": claim.host}
            times = {"seconds": round(queue.now - claim.started_at), "lease_left": round(claim.expires_at - queue.now)}
            agents[claim.agent].append(work | times)
    by_status = {status: counts[status] + queue.ledger.archived.get(status, 0) for status in STATUSES}
    problems = _problems(queue, found)
    file_waits = [{"id": each, "file": clash[0], "task": clash[1]} for each, clash in found.blocked.items() if clash]
    return {
        "total": sum(by_status.values()),
        "counts": by_status,
        "ready": len(found.ready),
        "blocked": len(found.blocked),
        "agents": agents,
        "waiting_for_files": file_waits[:10],
        "problems": problems[:10],
        "idle": None if queue.active() else _why_idle(queue, found, problems),
    }


def _problems(queue: Queue, found: ranking.Survey) -> list[str]:
    """What only a person can put right."""
    problems = [f"cycle: {' -> '.join(map(str, cycle))}" for cycle in graph.untangle(graph.edges(queue))[1]]
    for task in queue.tasks.values():
        if task.status == "failed":
            problems.append(f"task {task.id} failed; agent-queue retry {task.id}")
        elif task.id in found.blocked and any(_is_stuck(queue, other) for other in graph.unmet(queue, task)):
            problems.append(f"task {task.id} {ranking.why_blocked(queue, task, found)}")
    paused = [name for name in queue.ledger.breakers if breakers.state(queue, name) == "open"]
    return problems + [f"{name} is paused: {breakers.get(queue, name).reason}" for name in paused]


def _is_stuck(queue: Queue, dependency: int | str) -> bool:
    other = queue.find(dependency) if isinstance(dependency, int) else None
    return other is None or other.status in ("failed", "held", "cancelled")


def _why_idle(queue: Queue, found: ranking.Survey, problems: list[str]) -> str:
    if any(not task.assigned_to for task in found.ready):
        return f"{len(found.ready)} ready, but no agent is working: agent-queue run"
    if found.ready:
        return f"what is ready is assigned to {listing(unique(str(task.assigned_to) for task in found.ready))}"
    if problems:
        return problems[0]
    if held := [task.id for task in queue.tasks.values() if task.status == "held"]:
        return f"what is left is held ({listing(held)}): agent-queue unhold {held[0]}"
    if goals := [task.id for task in queue.tasks.values() if task.status not in FINISHED]:
        return f"goal {goals[0]} has no tasks: agent-queue add TITLE --parent {goals[0]}"
    return "everything is done" if queue.ledger.last_task else "the queue is empty: agent-queue add-file tasks.md"


def plan_view(queue: Queue, shared_files: Sequence[str]) -> Json:
    found = ranking.survey(queue, shared_files)
    waits = graph.edges(queue)
    clusters = defaultdict(list)
    for task_id in waits:
        for tag in queue.tasks[task_id].tags:
            clusters[tag].append(task_id)
    work = [depth for task_id, depth in graph.depths(queue).items() if not queue.tasks[task_id].goal]
    goals = [task for task in queue.tasks.values() if task.goal and task.id in waits]
    progress = goal_progress(queue) if goals else {}

    def brief(task: Task) -> Json:
        return {"id": task.id, "title": task.title}

    return {
        "ready": [brief(task) for task in sorted(found.ready, key=ranking.claim_order(queue, None))],
        "in_flight": [brief(task) | {"agent": task.agent} for task in queue.active()],
        "blocked": [
            brief(queue.tasks[task_id]) | {"why": ranking.why_blocked(queue, queue.tasks[task_id], found)}
            for task_id in found.blocked
        ],
        "goals": [brief(goal) | progress[goal.id] for goal in goals],
        "critical_path": graph.critical_path(queue),
        "width": max(Counter(work).values(), default=0),
        "clusters": clusters,
        "cycles": graph.untangle(waits)[1],
    }


def landing_view(queue: Queue, landing: Landing) -> Json:
    view: Json = {"status": "queued" if landing.open else landing.status, "branch": landing.branch}
    view["into"] = landing.route.target
    if landing.task:
        view["id"] = landing.task
    if landing.open:
        view["position"] = 1 + sum(each.id < landing.id for each in queue.open_landings())
    elif landing.status == "merged":
        view |= {"commit": landing.commit} | ({"flaky": True} if landing.flaky else {})
    elif landing.status == "conflict":
        view["files"] = landing.files
    elif landing.status == "check_failed":
        view |= {"log": landing.log, "tail": landing.tail} | ({"target_red": True} if landing.target_red else {})
        view |= {"log_host": landing.log_host} if landing.log_host else {}
    return view


def train_view(queue: Queue) -> Json:
    def entry(landing: Landing) -> Json:
        seen = {"status": landing.status, "branch": landing.branch, "id": landing.task, "host": landing.host}
        return seen | {"requested_at": format_time(landing.requested_at)}

    closed = [each for each in queue.ledger.landings.values() if not each.open]
    closed.sort(key=lambda each: (each.finished_at, each.id), reverse=True)
    return {
        "batch": [entry(each) for each in queue.open_landings() if each.status != "queued"],
        "waiting": [entry(each) for each in queue.open_landings() if each.status == "queued"],
        "recent_merges": [
            entry(each)
            | {"summary": landings.summary(each), "finished_at": format_time(each.finished_at), "flaky": each.flaky}
            | {"commit": each.commit if each.status == "merged" else None, "seconds": each.seconds or {}}
            for each in closed[:10]
        ],
    }


def breaker_view(queue: Queue, name: str) -> Json:
    breaker = breakers.get(queue, name)
    return {
        "agent_id": name,
        "state": breakers.state(queue, name),
        "failures": sum(at > queue.now - breaker.window_seconds for at, _ in breaker.failures),
        "failure_threshold": breaker.failure_threshold,
        "window_seconds": breaker.window_seconds,
        "cooldown_seconds": breaker.cooldown_seconds,
        "fallback_agent": breaker.fallback_agent,
        "open_until": format_time(breaker.open_until),
        "reason": breaker.reason,
    }


def standing(view: Json) -> str:
    """A detailed view's status, with "pending" told apart into what it means."""
    return _standing(view["status"], "progress" in view, "blocked" in view)


def _standing(status: str, is_goal: bool, is_blocked: bool) -> str:
    if status != "pending":
        return status
    return "goal" if is_goal else "blocked" if is_blocked else "ready"


def mermaid(queue: Queue) -> str:
    waits = graph.edges(queue)
    lines = ["flowchart LR"]
    for task_id, others in waits.items():
        title = one_line(queue.tasks[task_id].title, 60)
        label = "".join(char if char.isalnum() or char in " .,-_/" else f"#{ord(char)};" for char in title)
        lines += [f'  t{task_id}["{task_id}: {label}"]', *(f"  t{other} --> t{task_id}" for other in others)]
    if path := graph.critical_path(queue):
        lines += ["  classDef critical stroke-width:3px", f"  class {','.join(f't{each}' for each in path)} critical"]
    return "\n".join(lines)
