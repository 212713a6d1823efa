"""Reading tasks back, for `status`, `list`, `show`, `plan` and `log`."""

from agent_queue.core.errors import usage
from agent_queue.core.model.status import FINISHED, STATUSES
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
    queue = project.store.read()
    settle(project, queue)
    return {"project": project.name} | status_of(project, queue)


def status_of(project: Project, queue: Queue) -> Json:
    view = status_view(queue, project.settings.shared_files, health.live_runs(project))
    troubles = [f"{problem} Next: {fix}" for problem, fix in health.troubles(project, queue)]
    return view | {"problems": [*troubles, *view["problems"]]}


def listed(
    project: Project, status: str | None = None, tag: str | None = None, goal: int | None = None
) -> list[Json]:
    wanted = status and status.replace("_", "-")
    if wanted and wanted not in (*STATUSES, "ready", "blocked"):
        raise usage(
            f"{status!r} is not a status. Use ready, blocked, {', '.join(STATUSES)}.",
            "agent-queue list",
        )
    queue = project.store.read()
    tasks = [
        task
        for task in queue.everything()
        if not task.hidden and (not tag or as_tag(tag) in task.tags)
    ]
    if goal is not None:
        family = {queue.get(goal).id}
        while more := {task.id for task in tasks if task.parent in family} - family:
            family |= more
        tasks = [task for task in tasks if task.parent in family]
    found = detailed_views(queue, tasks, project.settings.shared_files)
    return [view for view in found if not wanted or wanted in (view["status"], standing(view))]


def shown(project: Project, task_id: int) -> Json:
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
    space = (
        Workspace.of(project, task)
        if task.status not in FINISHED and project.owns(task.work.clone)
        else None
    )
    if space:
        view["worktree"] = str(space.path)
    return view


def plan(project: Project) -> Json:
    return plan_view(project.store.read(), project.settings.shared_files)


def history(project: Project, task_id: int | None = None) -> list[Json]:
    if task_id is not None:
        project.store.read().get(task_id)
    return [event_view(event) for event in project.store.history() if task_id in (None, event.task)]
