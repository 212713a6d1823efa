"""Changing tasks, and reading them back."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from agent_queue.core import lifecycle, relays, views
from agent_queue.core.errors import QueueError, explained, usage
from agent_queue.core.model import FINISHED, STATUSES, Task
from agent_queue.core.queue import Queue
from agent_queue.core.values import as_tag
from agent_queue.core.views import Json
from agent_queue.git import layout
from agent_queue.service import health, helpers
from agent_queue.service.project import Project

P = ParamSpec("P")
T = TypeVar("T")


def decide(project: Project, decision: Callable[Concatenate[Queue, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Commit one of the core's decisions, then do what it, or a killed process, left to be done."""
    outcome, queue = project.store.update(lambda queue: (decision(queue, *args, **kwargs), queue))
    settle(project, queue)
    return outcome


def settle(project: Project, queue: Queue) -> None:
    """The decision stands whatever happens here, and the next command tries again."""
    try:
        _settle(project, queue)
    except (QueueError, OSError) as error:  # a sandbox may let us read and not write
        project.notify_once(f"Unfinished work could not be settled: {explained(error).message}")


def _settle(project: Project, queue: Queue) -> None:
    for helper in (helpers.LANDER, helpers.KEEPER):
        helper.wake(project, queue)
    due = [(task.id, task.source) for task in queue.tasks.values() if task.source and task.source.tick == "due"]
    if any(not project.clone or project.owns(source.clone) or task_id in queue.changed for task_id, source in due):
        from agent_queue.service import ticks

        ticks.tick_on_disk(project, queue.changed)


def require_quality(project: Project, task_id: int, caller: lifecycle.Caller, result: str | None) -> None:
    """The gate of a relay's step."""
    queue = project.store.read()
    task = queue.get(task_id)
    if task.status in ("pending", "held", "in-progress") and relays.shortfall(queue, task, result):
        why = decide(project, relays.gate, task_id, caller, result, project.settings.max_attempts)
        hint = "do the step again, and end its result with a line such as QUALITY: 0.9"
        raise QueueError(relays.LOW_QUALITY, f"Task {task_id} is not accepted: {why}.", hint)


def retry(project: Project, task_ids: list[int], everything: bool) -> list[Task]:
    if bool(task_ids) == everything:
        raise usage("Name the tasks to retry, or give --all.", "agent-queue retry --all")

    def revive(queue: Queue) -> list[Task]:
        failed = [task.id for task in queue.tasks.values() if task.status == "failed"]
        return [lifecycle.retry(queue, task_id) for task_id in dict.fromkeys(task_ids) or failed]

    return decide(project, revive)


def status(project: Project) -> Json:
    queue = project.store.read()
    settle(project, queue)
    view = views.status_view(queue, project.settings.shared_files)
    troubles = [f"{problem} Next: {fix}" for problem, fix in health.troubles(project, queue)]
    return {"project": project.name} | view | {"problems": [*troubles, *view["problems"]]}


def listed(project: Project, status: str | None = None, tag: str | None = None, goal: int | None = None) -> list[Json]:
    wanted = status and status.replace("_", "-")
    if wanted and wanted not in (*STATUSES, "ready", "blocked"):
        raise usage(f"{status!r} is not a status. Use ready, blocked, {', '.join(STATUSES)}.", "agent-queue list")
    queue = project.store.read()
    tasks = [task for task in queue.everything() if not task.hidden and (not tag or as_tag(tag) in task.tags)]
    if goal is not None:
        family = {queue.get(goal).id}
        while more := {task.id for task in tasks if task.parent in family} - family:
            family |= more
        tasks = [task for task in tasks if task.parent in family]
    found = views.detailed_views(queue, tasks, project.settings.shared_files)
    return [view for view in found if not wanted or wanted in (view["status"], views.standing(view))]


def shown(project: Project, task_id: int) -> Json:
    queue = project.store.read()
    task = queue.get(task_id)
    view = views.detailed_views(queue, [task], project.settings.shared_files)[0]
    if task.goal:
        view["children"] = [each.id for each in queue.everything() if each.parent == task_id]
    if task.setback and task.setback.detail:
        view["last_failure"] = task.setback.detail
    if task.status not in FINISHED and task.worktree and project.main and project.owns(task.clone):
        marker = layout.read_marker(project.root / task.worktree)
        if marker and marker.task == task.id:  # a slot goes on to other tasks
            view["worktree"] = str(project.root / task.worktree)
    return view


def plan(project: Project) -> Json:
    return views.plan_view(project.store.read(), project.settings.shared_files)


def history(project: Project, task_id: int | None = None) -> list[Json]:
    if task_id is not None:
        project.store.read().get(task_id)
    return [views.event_view(event) for event in project.store.history() if task_id in (None, event.task)]
