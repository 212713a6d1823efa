"""What `plan` says, as JSON or as a diagram."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.text import one_line
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import goal_progress


def plan_view(queue: Queue, shared_files: Sequence[str]) -> Json:
    found = ranking.survey(queue, shared_files)
    waits = graph.edges(queue)
    clusters = defaultdict(list)
    for task_id in waits:
        for tag in queue.tasks[task_id].tags:
            clusters[tag].append(task_id)
    work = [
        depth for task_id, depth in graph.depths(queue).items() if not queue.tasks[task_id].goal
    ]
    goals = [task for task in queue.tasks.values() if task.goal and task.id in waits]
    progress = goal_progress(queue) if goals else {}

    def brief(task: Task) -> Json:
        return {"id": task.id, "title": task.title}

    return {
        "ready": [
            brief(task) for task in sorted(found.ready, key=ranking.claim_order(queue, None))
        ],
        "in_flight": [brief(task) | {"agent": task.agent} for task in queue.active()],
        "blocked": [
            brief(queue.tasks[task_id])
            | {"why": ranking.why_blocked(queue, queue.tasks[task_id], found)}
            for task_id in found.blocked
        ],
        "goals": [brief(goal) | progress[goal.id] for goal in goals],
        "critical_path": graph.critical_path(queue),
        "width": max(Counter(work).values(), default=0),
        "clusters": clusters,
        "cycles": graph.untangle(waits)[1],
    }


def mermaid_diagram(queue: Queue) -> str:
    waits = graph.edges(queue)
    lines = ["flowchart LR"]
    for task_id, others in waits.items():
        title = one_line(queue.tasks[task_id].title, 60)
        label = "".join(
            char if char.isalnum() or char in " .,-_/" else f"#{ord(char)};" for char in title
        )
        lines += [
            f'  t{task_id}["{task_id}: {label}"]',
            *(f"  t{other} --> t{task_id}" for other in others),
        ]
    if path := graph.critical_path(queue):
        lines += [
            "  classDef critical stroke-width:3px",
            f"  class {','.join(f't{each}' for each in path)} critical",
        ]
    return "\n".join(lines)
