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
    """Return what is ready, in flight and blocked, with the shape of the dependency graph."""
    found = ranking.survey(queue, shared_files)
    waits = graph.edges(queue)
    clusters = defaultdict(list)
    for task_id in waits:
        for tag in queue.tasks[task_id].tags:
            clusters[tag].append(task_id)
    depths = graph.depths(queue)
    tasks_at_depth = Counter(depths[each] for each in depths if not queue.tasks[each].goal)
    ready = sorted(found.ready, key=ranking.claim_order(queue, None))
    blocked = [queue.tasks[task_id] for task_id in found.blocked]
    _, cycles = graph.untangle(waits)
    goals = [task for task in queue.tasks.values() if task.goal and task.id in waits]
    progress = goal_progress(queue) if goals else {}

    def brief(task: Task) -> Json:
        return {"id": task.id, "title": task.title}

    return {
        "ready": [brief(task) for task in ready],
        "in_flight": [brief(task) | {"agent": task.agent} for task in queue.active()],
        "blocked": [
            brief(task) | {"why": ranking.why_blocked(queue, task, found)} for task in blocked
        ],
        "goals": [brief(goal) | progress[goal.id] for goal in goals],
        "critical_path": graph.critical_path(queue),
        "width": max(tasks_at_depth.values(), default=0),
        "clusters": clusters,
        "cycles": cycles,
    }


def mermaid_diagram(queue: Queue) -> str:
    """Return the unfinished tasks as a Mermaid flowchart, with the critical path in bold."""
    lines = ["flowchart LR"]
    for task_id, others in graph.edges(queue).items():
        label = "".join(map(_escaped, one_line(queue.tasks[task_id].title, 60)))
        lines.append(f'  t{task_id}["{task_id}: {label}"]')
        lines += [f"  t{other} --> t{task_id}" for other in others]

    if path := graph.critical_path(queue):
        nodes = ",".join(f"t{task_id}" for task_id in path)
        lines.append("  classDef critical stroke-width:3px")
        lines.append(f"  class {nodes} critical")
    return "\n".join(lines)


def _escaped(char: str) -> str:
    """Return the character as a Mermaid entity, unless it is safe in a label."""
    if char.isalnum() or char in " .,-_/":
        return char
    return f"#{ord(char)};"
