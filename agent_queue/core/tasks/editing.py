"""Creating tasks, and the decisions that a person makes about them."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model import FINISHED, STATUSES, Task
from agent_queue.core.parse import as_tag
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.tasks import graph
from agent_queue.core.tasks.lifecycle import OPERATOR, require, settle_goal
from agent_queue.core.tasks.paths import named_paths, normal_path
from agent_queue.core.text import MAX_TEXT, unique

_UNFINISHED = tuple(status for status in STATUSES if status not in FINISHED)
MAX_GOAL_DEPTH = 32


def checked(fields: dict[str, Any]) -> dict[str, Any]:
    """Task fields in their normal form."""
    normal = dict(fields)
    if "title" in fields:
        normal["title"] = " ".join(fields["title"].split())
        if not normal["title"]:
            raise usage("A task needs a title.", 'agent-queue add "What to do"')
    if len(fields.get("title", "")) + len(fields.get("description", "")) > MAX_TEXT:
        raise QueueError("too_large", f"A task's text is limited to {MAX_TEXT:,} characters.", "link to a file instead")
    if "tags" in fields:
        normal["tags"] = unique(as_tag(tag) for tag in fields["tags"])
    if "files" in fields:
        normal["files"] = unique(normal_path(path) for path in fields["files"])
    if "depends_on" in fields:
        normal["depends_on"] = tuple(dict.fromkeys(fields["depends_on"]))
    return normal


def create(queue: Queue, actor: str, **fields: Any) -> Task:
    """Append a task without looking at its links, for callers that check many at once."""
    task_id = queue.ledger.last_task + 1
    fields = checked(fields)
    named = named_paths(f"{fields['title']}\n{fields.get('description', '')}")
    queue.log("added", task_id, actor, fields["title"][:200])
    now = queue.now
    return queue.insert(Task(task_id, position=task_id, created_at=now, updated_at=now, named_files=named, **fields))


def rewrite(queue: Queue, task_id: int, **fields: Any) -> Task:
    old, task = queue.get(task_id), queue.change(task_id, **checked(fields))
    if old.title != task.title:
        queue.change(task_id, message=None)
    if task.setback and (old.title, old.description) != (task.title, task.description):
        queue.change(task_id, setback=replace(task.setback, finished_head=None))  # an agent must see the new text
    return queue.change(task_id, named_files=named_paths(f"{task.title}\n{task.description}"))


def add(queue: Queue, /, **fields: Any) -> Task:
    _check_links(queue, None, fields)
    task = create(queue, OPERATOR, **fields)
    if task.parent:
        graph.refuse_cycles(queue, {task.id}, f"agent-queue show {task.parent}")
    return task


def edit(queue: Queue, /, task_id: int, **fields: Any) -> Task:
    before = queue.get(task_id)
    _check_links(queue, task_id, fields)
    if "meta" in fields:
        fields["meta"] = (before.meta or {}) | fields["meta"]
    if "depends_on" in fields:
        fields["unknown_dependencies"] = ()
    if "priority_level" in fields:
        set_priority(queue, task_id, fields["priority_level"])
    task = rewrite(queue, task_id, **fields)
    if fields.keys() & {"depends_on", "parent"}:
        family = {task_id, *(each.id for each in graph.descendants(queue, task))}
        graph.refuse_cycles(queue, family, "agent-queue plan")
        settle_goal(queue, before.parent)
    queue.log("edited", task_id, OPERATOR, ", ".join(fields))
    return task


def _check_links(queue: Queue, task_id: int | None, fields: dict[str, Any]) -> None:
    for dependency in fields.get("depends_on", ()):
        queue.recall(dependency)
    if fields.get("parent") is None:
        return
    parent = require(queue.get(fields["parent"]), ("pending", "held"), "given a child")
    above = [each.id for each in graph.lineage(queue, parent)]
    if task_id in above:
        raise QueueError("cycle", f"Task {task_id} cannot be its own goal.", f"agent-queue show {task_id}")
    if len(above) >= MAX_GOAL_DEPTH:
        raise QueueError("too_deep", f"Goals nest at most {MAX_GOAL_DEPTH} deep.", "agent-queue list")
    queue.change(parent.id, goal=True)
    if parent.status == "held" and task_id is None:
        fields["status"] = "held"


def adopt(queue: Queue, goal_id: int, task_ids: Sequence[int]) -> None:
    """Make these tasks part of a goal, but for those that have one."""
    goal = require(queue.get(goal_id), ("pending", "held"), "given a child")
    queue.change(goal_id, goal=True)
    for task in map(queue.get, task_ids):
        queue.change(task.id, parent=task.parent or goal_id, status=goal.status)


def pin(queue: Queue, task_id: int, aspect: str, **advice: Any) -> None:
    """Record that a person decided this aspect, which ends the orchestrator's say in it."""
    task = require(queue.get(task_id), _UNFINISHED, "changed")
    queue.change(task_id, pinned=unique((*task.pinned, aspect)), advice=replace(task.advice, **advice))


def set_priority(queue: Queue, task_id: int, level: int) -> Task:
    pin(queue, task_id, "priority", raised_from=None)
    for child in graph.descendants(queue, queue.get(task_id)):
        if child.status not in FINISHED and "priority" not in child.pinned:
            queue.change(child.id, priority_level=level, advice=replace(child.advice, raised_from=None))
    queue.log("priority", task_id, OPERATOR, str(level))
    return queue.change(task_id, priority_level=level)


def assign(queue: Queue, task_id: int, agent: str | None) -> Task:
    pin(queue, task_id, "assignment", assigned=False)
    queue.log("assigned" if agent else "unassigned", task_id, OPERATOR, agent)
    return queue.change(task_id, assigned_to=agent)


def reorder(queue: Queue, task_id: int, before: int | None, after: int | None) -> Task:
    other = after if before is None else before
    if other is None or None not in (before, after) or other == task_id:
        raise usage("Name one other task, with --before or --after.", f"agent-queue reorder {task_id} --before ID")
    pin(queue, task_id, "position")
    if queue.recall(other).status not in FINISHED:
        pin(queue, other, "position")
    queue.log("reordered", task_id, OPERATOR, f"{'after' if before is None else 'before'} {other}")
    return move(queue, task_id, other, behind=before is None)


def move(queue: Queue, task_id: int, other_id: int, behind: bool) -> Task:
    line = [task for task in in_order(queue.tasks.values()) if task.id != task_id]
    gap = [task.id for task in line].index(other_id) + behind
    low = line[gap - 1].position if gap else line[0].position - 1
    high = line[gap].position if gap < len(line) else queue.ledger.last_task + 1
    if high - low < 1e-6:
        for index, task in enumerate(line):
            queue.change(task.id, position=index)
        return move(queue, task_id, other_id, behind)
    return queue.change(task_id, position=(low + high) / 2)


def set_workdir(queue: Queue, folder: str | None) -> None:
    queue.ledger.workdir = folder
    queue.log("workdir", actor=OPERATOR, detail=folder)
