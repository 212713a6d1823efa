"""What is wrong here, and the command that mends it."""

import os
import re
from collections.abc import Callable, Iterator

from agent_queue.core import claiming, landings, views
from agent_queue.core.errors import SANDBOX_REMEDY, QueueError
from agent_queue.core.views import Json
from agent_queue.service import task_files
from agent_queue.service.project import Project
from agent_queue.store.json_store import JsonStore
from agent_queue.system.settings import NONE

Finding = tuple[str, str]


def examine(project: Project) -> Json:
    findings: list[Finding] = []
    examinations: list[Callable[[Project], Iterator[Finding]]] = [_folder, _queue]
    for examination in [*examinations, _git, _check, _remote] if project.main else examinations:
        try:
            findings += examination(project)
        except QueueError as error:
            can_restore = error.code == "damaged_queue" and JsonStore(project.folder).last_good.exists()
            findings.append((error.message, "agent-queue doctor --restore" if can_restore else error.hint))
    problems = [{"problem": problem, "fix": fix} for problem, fix in dict.fromkeys(findings)]
    return {"project": project.name, "ok": not problems, "problems": problems}


def restore(project: Project) -> None:
    store = JsonStore(project.folder)
    try:
        store.read()
    except QueueError as error:
        if error.code != "damaged_queue" or not store.last_good.exists():
            raise
        project.notify(f"The last good state is back. The damaged file is kept as {store.restore()}")


def _folder(project: Project) -> Iterator[Finding]:
    if not project.folder.exists():
        yield "There is no queue yet.", "agent-queue init"
    elif not os.access(project.folder, os.W_OK):
        yield f"{project.folder} is read-only here.", SANDBOX_REMEDY
    elif os.statvfs(project.folder).f_bavail < 256:
        yield f"The disk of {project.folder} is full.", f"df -h {project.folder}"


def _queue(project: Project) -> Iterator[Finding]:
    queue = project.store.read()
    for problem in views.status_view(queue, project.settings.shared_files)["problems"]:
        yield problem, "agent-queue plan"
    for task in queue.active():
        if claiming.is_overdue(task, queue.now):
            yield f"The lease of {task.agent} on task {task.id} has run out.", "agent-orchestrate --once"
    if red := landings.red_target(queue):
        yield f"When it was last tried, the check failed on {red.route.target} itself: {red.log}", str(red.hint)
    for name in task_files.kept_here(project, queue):
        if not task_files.path_of(project, name).is_file():
            yield f"The task file {name} is missing, so its boxes cannot be ticked.", f"git restore {name}"


def _git(project: Project) -> Iterator[Finding]:
    version = project.repository.git("--version")
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [2, 39]:
        yield f"{version} is too old.", "install git 2.39 or later"
    project.repository.require_identity()


def _check(project: Project) -> Iterator[Finding]:
    if not project.route.check and project.settings.check != NONE:
        yield "No check is set, so branches land untested.", "agent-queue init --check CMD"


def _remote(project: Project) -> Iterator[Finding]:
    route = project.route
    if unpushed := project.repository.unpushed(route):
        message = f"Your local {route.target} has {unpushed} unpushed commits, which agents do not see."
        yield message, project.repository.how_to_push(route)
