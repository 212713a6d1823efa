"""Creating tasks, and the decisions that a person makes about them."""

from collections.abc import Iterable, Sequence
from typing import Unpack, cast

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, UNFINISHED, HeldByGoal
from agent_queue.core.model.task import Task, Wording
from agent_queue.core.parse import as_tag
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.tasks import completion, graph, steering
from agent_queue.core.tasks.callers import OPERATOR
from agent_queue.core.tasks.paths import named_paths, normal_glob, normal_path
from agent_queue.core.tasks.transitions import holding_goal, require, transition
from agent_queue.core.text import MAX_TEXT, digest, unique

MAX_GOAL_DEPTH = 32
_SMALLEST_GAP = 1e-6  # between two positions, below which all tasks are numbered afresh
FROM_FILE = ("title", "description", "tags", "files", "role", "priority_level", "may_change")


def _normalised(fields: Wording) -> Wording:
    """Return the fields in their stored form, or raise if a text or a path is not acceptable."""
    normal = fields.copy()
    if "title" in fields:
        normal["title"] = " ".join(fields["title"].split())
        if not normal["title"]:
            raise usage("A task needs a title.", 'agent-queue add "What to do"')
    if len(fields.get("title", "")) + len(fields.get("description", "")) > MAX_TEXT:
        raise QueueError(
            "too_large",
            f"A task's text is limited to {MAX_TEXT:,} characters.",
            "link to a file instead",
        )
    if "tags" in fields:
        normal["tags"] = unique(as_tag(tag) for tag in fields["tags"])
    if "files" in fields:
        normal["files"] = unique(normal_path(path) for path in fields["files"])
    if "may_change" in fields:
        normal["may_change"] = unique(map(normal_glob, fields["may_change"]))
    if "depends_on" in fields:
        normal["depends_on"] = tuple(dict.fromkeys(fields["depends_on"]))
    return normal


def create(queue: Queue, actor: str, fields: Wording) -> Task:
    """Append a task without looking at its links, for callers that check many at once."""
    task_id = queue.ledger.last_task + 1
    task = Task(
        id=task_id,
        position=task_id,
        created_at=queue.now,
        updated_at=queue.now,
        **_normalised(fields),
    )
    queue.log("added", task_id, actor, task.title[:200])
    return queue.insert(replace(task, named_files=_named_files(task)))


def rewrite(queue: Queue, task_id: int, fields: Wording) -> Task:
    """Change a task's wording. If its meaning changes, work that is under way is redirected."""
    old = queue.get(task_id)
    task = queue.change(task_id, **_normalised(fields))
    work = task.work
    if old.title != task.title:
        work = replace(work, message=None)
    queue.change(task_id, work=work, named_files=_named_files(task))

    if steering.meaning(old) != steering.meaning(task):
        # An agent must see the new text, even if the work was finished.
        queue.change(task_id, work=replace(work, finished_head=None))
        steering.redirect(queue, task_id, "its text has changed")
    return queue.get(task_id)


def follow_file(queue: Queue, task_id: int, fields: Wording) -> Task:
    """Rewrite a task to say what its box says.

    A field that was edited elsewhere keeps that edit, unless it has changed in the file too.
    """
    source = queue.get(task_id).source
    assert source is not None
    earlier = source.before_edits or {}

    kept = {}
    taken = {}
    for name, value in _normalised(fields).items():
        if name in earlier and earlier[name] == digest(value):
            kept[name] = earlier[name]
        else:
            taken[name] = value
    queue.change(task_id, source=replace(source, before_edits=kept or None))
    return rewrite(queue, task_id, cast(Wording, taken))


def _note_edit(queue: Queue, task: Task, names: Iterable[str]) -> None:
    """Record what the task's box says for fields that are about to be edited.

    A later sync can then tell whether the file has changed them too.
    """
    if task.source is None:
        return
    values = {name: getattr(task, name) for name in names if name in FROM_FILE}
    if "priority_level" in values:
        values["priority_level"] = task.orchestrated.raised_from or task.priority_level
    before = {name: digest(value) for name, value in values.items()}
    before |= task.source.before_edits or {}
    queue.change(task.id, source=replace(task.source, before_edits=before or None))


def _named_files(task: Task) -> tuple[str, ...]:
    """Return the files that the task's title or description mentions."""
    return named_paths(f"{task.title}\n{task.description}")


def add(queue: Queue, /, parent: int | None = None, **fields: Unpack[Wording]) -> Task:
    """Add a person's task, after checking its dependencies and its goal."""
    _check_links(queue, parent, fields)
    task = create(queue, OPERATOR, fields)
    if parent:
        queue.change(parent, goal=True)
        task = set_parent(queue, task.id, parent)
        graph.refuse_cycles(queue, {task.id}, f"agent-queue show {parent}")
    return task


def edit(
    queue: Queue,
    /,
    task_id: int,
    parent: int | None = None,
    branch: str | None = None,
    **fields: Unpack[Wording],
) -> Task:
    """Apply a person's changes to a task, and refuse any that would make a dependency cycle."""
    before = queue.get(task_id)
    _check_links(queue, parent, fields)
    _note_edit(queue, before, fields)
    if "meta" in fields:
        fields["meta"] = (before.meta or {}) | (fields["meta"] or {})
    if "depends_on" in fields:
        queue.change(task_id, unknown_dependencies=())
    if "priority_level" in fields:
        set_priority(queue, task_id, fields["priority_level"])
    task = rewrite(queue, task_id, fields)

    edited = [name for name in fields if name != "placed_by_agent"]
    if branch is not None:
        queue.change(task_id, work=replace(task.work, branch=branch))
        edited.append("branch")
    if parent is not None:
        queue.change(parent, goal=True)
        set_parent(queue, task_id, parent)
        completion.complete_goal_if_done(queue, before.parent)
        edited.append("parent")

    if "depends_on" in fields or parent is not None:
        family = {task_id, *(each.id for each in graph.descendants(queue, task))}
        graph.refuse_cycles(queue, family, "agent-queue plan")
    queue.log("edited", task_id, OPERATOR, ", ".join(edited))
    return queue.get(task_id)


def _check_links(queue: Queue, parent_id: int | None, fields: Wording) -> None:
    """Raise unless the dependencies exist and the goal can take a child.

    Dependencies that are in the archive are brought back.
    """
    for dependency in fields.get("depends_on", ()):
        queue.recall(dependency)
    if parent_id is None:
        return
    parent = require(queue.get(parent_id), ("pending", "held"), "given a child")
    if len(list(graph.lineage(queue, parent))) >= MAX_GOAL_DEPTH:
        raise QueueError(
            "too_deep", f"Goals nest at most {MAX_GOAL_DEPTH} deep.", "agent-queue list"
        )


def set_parent(queue: Queue, task_id: int, parent_id: int | None) -> Task:
    """Put a task under a goal, or under none, and hold or free it as that goal requires.

    This is the only way into or out of a goal, so that a goal's hold reaches exactly what is under
    it.
    """
    task = queue.get(task_id)
    if task.parent == parent_id:
        return task
    if parent_id and task_id in (each.id for each in graph.lineage(queue, queue.get(parent_id))):
        raise QueueError(
            "cycle", f"Task {task_id} cannot be its own goal.", f"agent-queue show {parent_id}"
        )

    task = queue.put(replace(task, parent=parent_id))
    for member in (task, *graph.descendants(queue, task)):
        must_be_held = member.status == "pending" and holding_goal(queue, member)
        if must_be_held or member.hold == HeldByGoal():
            transition(queue, member.id, "pending")  # which holds it, if a goal above it is held
    return queue.get(task_id)


def adopt(queue: Queue, goal_id: int, task_ids: Sequence[int], meta: dict[str, object]) -> None:
    """Put a planner's tasks under a goal, except for those that already have one."""
    goal = require(queue.get(goal_id), ("pending", "held"), "given a child")
    for task in map(queue.get, task_ids):
        if task.parent is None:
            queue.change(task.id, placed_by_agent=True)
            set_parent(queue, task.id, goal_id)
    queue.change(goal_id, goal=True, meta=(goal.meta or {}) | meta)


def _override(queue: Queue, task_id: int, aspect: str) -> Task:
    """Record that a person decided this aspect, which ends the orchestrator's say in it."""
    task = require(queue.get(task_id), UNFINISHED, "changed")
    return queue.change(task_id, overrides=unique((*task.overrides, aspect)))


def set_priority(queue: Queue, task_id: int, level: int) -> Task:
    """Set the priority of a task, and of unfinished tasks below it that have none of their own."""
    task = _override(queue, task_id, "priority")
    heirs = [
        child
        for child in graph.descendants(queue, task)
        if child.status not in FINISHED and "priority" not in child.overrides
    ]
    for member in (task, *heirs):
        _note_edit(queue, member, ["priority_level"])
        orchestrated = replace(member.orchestrated, raised_from=None)
        queue.change(member.id, priority_level=level, orchestrated=orchestrated)
    queue.log("priority", task_id, OPERATOR, str(level))
    return queue.get(task_id)


def assign(queue: Queue, task_id: int, agent: str | None) -> Task:
    """Reserve a task for an agent, or for nobody. A goal's unfinished tasks go with it."""
    task = queue.get(task_id)
    children = [child for child in graph.descendants(queue, task) if child.status not in FINISHED]
    for member in (task, *children):
        _override(queue, member.id, "assignment")
        orchestrated = replace(member.orchestrated, assigned=False)
        queue.change(member.id, assigned_to=agent, orchestrated=orchestrated)
    queue.log("assigned" if agent else "unassigned", task_id, OPERATOR, agent)
    return queue.get(task_id)


def reorder(queue: Queue, task_id: int, before: int | None, after: int | None) -> Task:
    """Move a task before or after one other, and keep the orchestrator from moving either."""
    other = after if before is None else before
    if other is None or None not in (before, after) or other == task_id:
        raise usage(
            "Name one other task, with --before or --after.",
            f"agent-queue reorder {task_id} --before ID",
        )

    _override(queue, task_id, "position")
    if queue.recall(other).status not in FINISHED:
        _override(queue, other, "position")
    side = "after" if before is None else "before"
    queue.log("reordered", task_id, OPERATOR, f"{side} {other}")
    return move(queue, task_id, other, behind=before is None)


def move(queue: Queue, task_id: int, other_id: int, behind: bool) -> Task:
    """Give a task the position halfway into the gap in front of another task, or behind it."""
    line = [task for task in in_order(queue.tasks.values()) if task.id != task_id]
    gap = [task.id for task in line].index(other_id)
    if behind:
        gap += 1

    low = line[0].position - 1
    if gap > 0:
        low = line[gap - 1].position
    high: float = queue.ledger.last_task + 1
    if gap < len(line):
        high = line[gap].position

    if high - low < _SMALLEST_GAP:
        for index, task in enumerate(line):
            queue.change(task.id, position=index)
        return move(queue, task_id, other_id, behind)
    return queue.change(task_id, position=(low + high) / 2)


def set_workdir(queue: Queue, folder: str | None) -> None:
    """Record the queue's working folder, or clear it."""
    queue.ledger.workdir = folder
    queue.log("workdir", actor=OPERATOR, detail=folder)
