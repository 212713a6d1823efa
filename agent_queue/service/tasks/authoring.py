"""`add` and `edit`, which people and agents share, though only a person may grant a permission."""

from agent_queue.core.model.task import Task, Wording
from agent_queue.core.tasks import editing, graph
from agent_queue.service import transaction
from agent_queue.service.project.context import Project


def add(project: Project, parent: int | None, fields: Wording) -> Task:
    """Add a task to the queue, under the goal `parent` if one is given."""
    fields = _authorised(project, parent, fields)
    return transaction.decide(project, editing.add, parent, **fields)


def edit(
    project: Project, task_id: int, parent: int | None, branch: str | None, fields: Wording
) -> Task:
    """Change a task. An agent may not make an edit that reuses a permission or avoids a review."""
    from agent_queue.service.project.caller import require_person

    queue = project.store.read()
    task = queue.get(task_id)

    # A permission was given for the task as it read then.
    is_reworded = "title" in fields or "description" in fields or branch is not None
    if graph.permitted_globs(queue, task) and is_reworded:
        require_person(project, "reword a task that may change guarded files")
    if parent is not None and any(goal.review for goal in graph.ancestors(queue, task)):
        require_person(project, "take a task out of a goal that asks for a review")

    fields = _authorised(project, parent, fields)
    return transaction.decide(project, editing.edit, task_id, parent, branch, **fields)


def _authorised(project: Project, parent: int | None, fields: Wording) -> Wording:
    """Return the fields, with a note of whether an agent placed the task under its goal.

    Refuse `may_change` from anyone but a person.
    """
    if parent is None and "may_change" not in fields:
        return fields
    # These load git's adapter, which a plain `add` does without.
    from agent_queue.service.project.caller import require_person
    from agent_queue.service.project.person import is_person

    if "may_change" in fields:
        require_person(project, "say what a task may change")
    if parent is None:
        return fields
    return fields | Wording(placed_by_agent=not is_person(project))
