"""Reading tasks back, for `status`, `list`, `show`, `plan` and `log`."""

from agent_queue.core.errors import usage
from agent_queue.core.model.status import FINISHED, STATUSES
from agent_queue.core.model.task import Task
from agent_queue.core.parse import as_tag
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import failures
from agent_queue.core.views import Json, evidence
from agent_queue.core.views.plan import plan_view
from agent_queue.core.views.status import status_view
from agent_queue.core.views.tasks import detailed_views, event_view, standing
from agent_queue.service.admin import health
from agent_queue.service.project.context import Project
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.transaction import settle


def status(project: Project) -> Json:
    """Return the queue's status, after taking up any work that a killed process left."""
    queue = project.store.read()
    settle(project, queue)
    return {"project": project.name} | status_of(project, queue)


def status_of(project: Project, queue: Queue) -> Json:
    """Return the status of this snapshot, with this machine's troubles first among its problems."""
    runs = health.live_runs(project.folder, project.clone)
    view = status_view(queue, project.settings.shared_files, runs)
    troubles = [f"{problem} Next: {fix}" for problem, fix in health.troubles(project, queue)]
    return view | {"problems": [*troubles, *view["problems"]]}


def listed(
    project: Project, status: str | None = None, tag: str | None = None, goal: int | None = None
) -> list[Json]:
    """Return the tasks that pass each filter that is given: a status, a tag and a goal above."""
    wanted = (status or "").replace("_", "-")
    if wanted and wanted not in (*STATUSES, "ready", "blocked"):
        message = f"{status!r} is not a status. Use ready, blocked, {', '.join(STATUSES)}."
        raise usage(message, "agent-queue list")

    queue = project.store.read()
    tasks = [task for task in queue.everything() if not task.hidden]
    if tag:
        tasks = [task for task in tasks if as_tag(tag) in task.tags]
    if goal is not None:
        tasks = _descendants(tasks, queue.get(goal).id)

    views = detailed_views(queue, tasks, project.settings.shared_files)
    if not wanted:
        return views
    return [view for view in views if wanted in (view["status"], standing(view))]


def _descendants(tasks: list[Task], goal: int) -> list[Task]:
    """Return those of the tasks that are below the goal, directly or through others of them."""
    family = {goal}
    while True:
        children = [task for task in tasks if task.parent in family]
        child_ids = {task.id for task in children}
        if child_ids <= family:
            return children
        family |= child_ids


def shown(project: Project, task_id: int) -> Json:
    """Return all that `show` says of one task."""
    queue = project.store.read()
    task = queue.get(task_id)
    view = detailed_views(queue, [task], project.settings.shared_files)[0]
    if task.goal:
        view["children"] = [each.id for each in queue.everything() if each.parent == task_id]

    _, detail = failures.last_failure(task) or ("", "")
    if detail:
        view["last_failure"] = detail
    if line := evidence.line(task):
        view["proof"] = line
    if task.notes:
        view["notes"] = task.notes

    if task.status not in FINISHED and project.owns(task.work.clone):
        space = Workspace.of(project, task)
        if space:
            view["worktree"] = str(space.path)
    return view


def plan(project: Project) -> Json:
    """Return the order in which the open tasks can run."""
    return plan_view(project.store.read(), project.settings.shared_files)


def history(project: Project, task_id: int | None = None) -> list[Json]:
    """Return the events of one task, or of the whole queue."""
    if task_id is not None:
        project.store.read().get(task_id)  # This raises if there is no such task.
    return [event_view(event) for event in project.store.history() if task_id in (None, event.task)]
