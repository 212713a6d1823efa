"""What is wrong here, and the command that mends it."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from agent_queue.core.checks import resolving, results
from agent_queue.core.errors import SANDBOX_REMEDY, QueueError
from agent_queue.core.landing import verdicts
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.scheduling import claims
from agent_queue.core.views import Json, checks
from agent_queue.core.views.status import status_view
from agent_queue.service.admin import health
from agent_queue.service.checks import proofs, proving
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_paths, list_sync
from agent_queue.service.worktrees import checkout
from agent_queue.store.json_store import JsonStore
from agent_queue.system import decision_log
from agent_queue.system.settings import NONE

Finding = tuple[str, str]


def examine(project: Project) -> Json:
    findings: list[Finding] = []
    examinations: list[Callable[[Project], Iterator[Finding]]] = [_folder, _queue]
    for examination in (
        [_checkout, *examinations, _git, _check, _remote] if project.main else examinations
    ):
        try:
            findings += examination(project)
        except QueueError as error:
            can_restore = (
                error.code == "damaged_queue" and JsonStore(project.folder).last_good.exists()
            )
            findings.append(
                (error.message, "agent-queue doctor --restore" if can_restore else error.hint)
            )
    problems = [{"problem": problem, "fix": fix} for problem, fix in dict.fromkeys(findings)]
    report: Json = {"project": project.name, "ok": not problems, "problems": problems}
    report["log"] = str(decision_log.path_in(project.folder))
    with suppress(QueueError):  # it is among the problems
        report["check"] = _proof_view(project, _route_here(project))
    return report


def restore(project: Project) -> None:
    store = JsonStore(project.folder)
    try:
        store.read()
    except QueueError as error:
        if error.code != "damaged_queue" or not store.last_good.exists():
            raise
        project.notify(
            f"The last good state is back. The damaged file is kept as {store.restore()}"
        )


def _folder(project: Project) -> Iterator[Finding]:
    if not project.folder.exists():
        yield "There is no queue yet.", "agent-queue init"
    elif not os.access(project.folder, os.W_OK):
        yield f"{project.folder} is read-only here.", SANDBOX_REMEDY
    elif os.statvfs(project.folder).f_bavail < 256:
        yield f"The disk of {project.folder} is full.", f"df -h {project.folder}"


def _queue(project: Project) -> Iterator[Finding]:
    queue = project.store.read()
    for problem in status_view(queue, project.settings.shared_files)["problems"]:
        yield problem, "agent-queue plan"
    yield from health.troubles(project, queue)
    for task in queue.active():
        if claims.is_overdue(task, queue.now):
            yield (
                f"The lease of {task.agent} on task {task.id} has run out.",
                "agent-orchestrate --once",
            )
    if found := verdicts.red_target(queue):
        target, red = found
        yield (
            f"When it was last tried, the check failed on {target} itself: {red.log.path}",
            red.hint,
        )
    for name in list_sync.kept_here(project, queue):
        if not list_paths.path_of(project, name).is_file():
            yield (
                f"The task file {name} is missing, so its boxes cannot be ticked.",
                f"git restore {name}",
            )


def _checkout(project: Project) -> Iterator[Finding]:
    """An update of ours that failed is finished here, since no other command would be the remedy."""
    if os.access(project.folder, os.W_OK) and (note := checkout.repair(project)):
        yield note, "mend that, then: agent-queue doctor"
    file = project.config.file
    if file and file.read() and file.note:
        yield file.note, "bring the file back, or: agent-queue init"


def _git(project: Project) -> Iterator[Finding]:
    version = project.repository.git("--version")
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [2, 39]:
        yield f"{version} is too old.", "install git 2.39 or later"
    project.repository.require_identity()


def _check(project: Project) -> Iterator[Finding]:
    if (
        not routes.for_folder(project, routes.folder_here()).command
        and project.settings.check != NONE
    ):
        yield "No check is set, so branches land untested.", "agent-queue init --check CMD"
    route = _route_here(project)
    if not route.check or not route.command:
        return
    shown = _proof_view(project, route)
    if shown["target"] == "red":
        red = proofs.red_target(
            route, proofs.recall(project, route.check, str(routes.target_commit(project)))
        )
        yield red.message, red.hint
    if shown["can_fail"] is False:
        unable = proofs.cannot_fail(route.check)
        yield unable.message, unable.hint


def _route_here(project: Project) -> Route:
    route = routes.for_folder(project, routes.folder_here())
    if (
        route.command
        or project.settings.check == NONE
        or not (by_flag := proofs.last_tried(project))
    ):
        return route
    return replace(route, check=resolving.of_command(by_flag))


def _proof_view(project: Project, route: Route) -> Json:
    """What is remembered. None stands for what has not been tried on the target as it is now."""
    tip, check = routes.target_commit(project), route.check or Check()
    view: Json = {"command": check.command or None, "guessed": check.guessed and bool(check.steps)}
    view |= {"target": None, "can_fail": None}
    if left_out := routes.left_out(project, routes.folder_here()):
        view["left_out"] = checks.left_out_view(left_out)
    if not check.steps or not tip:
        return view
    proof = proofs.recall(project, check, tip)
    if proving.is_known_green(project, proof, tip):
        view["target"] = "green"
    elif proof.commit == tip:
        view["target"] = "red"
    can_fail = results.known_can_fail(proof, proofs.tests_id(project, tip))
    return view | {
        "can_fail": {"yes": True, "no": False}.get(can_fail or ""),
        "has_source": can_fail != "no_source",
    }


def _remote(project: Project) -> Iterator[Finding]:
    route = project.destination
    if unpushed := project.repository.unpushed(route):
        message = (
            f"Your local {route.target} has {unpushed} unpushed commits, which agents do not see."
        )
        yield message, project.repository.how_to_push(route)
