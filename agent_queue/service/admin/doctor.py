"""`doctor`: what is wrong here, and the command that fixes it."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from agent_queue.core.checks import resolving, results
from agent_queue.core.errors import SANDBOX_REMEDY, QueueError, explained
from agent_queue.core.landing import verdicts
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.scheduling import claims
from agent_queue.core.tasklists import sync
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.views import Json, checks
from agent_queue.core.views.status import status_view
from agent_queue.service.admin import health
from agent_queue.service.admin.tool_probes import Probe
from agent_queue.service.checks import proofs, proving
from agent_queue.service.forge import rights
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_paths, list_sync
from agent_queue.service.worktrees import checkout
from agent_queue.store.json_store import JsonStore
from agent_queue.system import decision_log
from agent_queue.system.settings import NONE

Finding = tuple[str, str]  # a problem, and how to fix it
# Agents are started a layer above, so a front end passes this in.
RunProbes = Callable[[Project, Route], Iterator[Probe]]

_MIN_FREE_BLOCKS = 256
_OLDEST_GIT = [2, 39]


def examine(project: Project, run_probes: RunProbes) -> Json:
    """Return each problem with its fix, what works, what is known of the check, and the log."""
    is_local = False
    with suppress(QueueError):  # It is among the problems.
        is_local = _last_landed_locally(project)
    if is_local:
        project = project.with_settings(target=project.destination.target, remote=NONE)

    working: list[str] = []
    # These are generators, so each runs only in the loop, where its error becomes a finding.
    examinations = [_folder_problems(project.folder), _queue_problems(project)]
    if project.main:
        examinations = [
            _checkout_problems(project),
            *examinations,
            _git_problems(project),
            _check_problems(project),
            _probe_problems(project, run_probes, working),
            _token_problems(project),
            _remote_problems(project),
        ]

    findings: list[Finding] = []
    for examination in examinations:
        try:
            findings += examination
        except QueueError as error:
            fix = error.hint
            if _can_restore(JsonStore(project.folder), error):
                fix = "agent-queue doctor --restore"
            findings.append((error.message, fix))
        except OSError as error:
            failure = explained(error)
            findings.append((failure.message, failure.hint))

    fixes: dict[str, str] = {}
    for problem, fix in findings:  # One fault can stop several examinations.
        fixes.setdefault(problem, fix)
    problems = [{"problem": problem, "fix": fix} for problem, fix in fixes.items()]
    report: Json = {
        "project": project.name,
        "ok": not problems,
        "problems": problems,
        "works": working,
        "no_push": is_local,
        "log": str(decision_log.path_in(project.folder)),
    }
    with suppress(QueueError):  # It is among the problems.
        report["check"] = _check_view(project, _route_here(project))
    return report


def _last_landed_locally(project: Project) -> bool:
    """Return whether the newest landing is only on the local target, as after `--no-push`."""
    if not project.main or not project.folder.exists() or not project.destination.remote:
        return False
    completions = [task.completion for task in project.store.read().tasks.values()]
    landings = [(each.at, each.commit) for each in completions if each and each.commit]
    if not landings:
        return False

    _, commit = max(landings)
    route, git = project.destination, project.repository.git
    pushed = project.repository.last_known_tip(route)
    if pushed and git.contains(pushed, commit):
        return False
    return git.contains(f"refs/heads/{route.target}", commit)


def _probe_problems(
    project: Project, run_probes: RunProbes, working: list[str]
) -> Iterator[Finding]:
    """Yield a finding for each probe that fails, and add the names of the rest to `working`."""
    if any(_folder_problems(project.folder)):  # The probes need a worktree.
        return
    for probe in run_probes(project, _route_here(project)):
        if probe.problem:
            yield probe.problem, probe.fix
        else:
            working.append(probe.name)


def _can_restore(store: JsonStore, error: QueueError) -> bool:
    """Return whether the error is a damaged queue file, of which there is a good earlier copy."""
    return error.code == "damaged_queue" and store.last_good.exists()


def restore(project: Project) -> None:
    """Replace a damaged queue file with its last good state. A sound file is left alone."""
    store = JsonStore(project.folder)
    try:
        store.read()
    except QueueError as error:
        if not _can_restore(store, error):
            raise
        damaged = store.restore()
        project.notify(f"The last good state is back. The damaged file is kept as {damaged}")


def _folder_problems(folder: Path) -> Iterator[Finding]:
    """Yield a finding if the queue's folder is missing, read-only or on a full disk."""
    if not folder.exists():
        yield "There is no queue yet.", "agent-queue init"
    elif not os.access(folder, os.W_OK):
        yield f"{folder} is read-only here.", SANDBOX_REMEDY
    elif os.statvfs(folder).f_bavail < _MIN_FREE_BLOCKS:
        yield f"The disk of {folder} is full.", f"df -h {folder}"


def _queue_problems(project: Project) -> Iterator[Finding]:
    """Yield findings for stalled work, expired leases, a failing target and missing task files."""
    queue = project.store.read()
    for problem in status_view(queue, project.settings.shared_files)["problems"]:
        yield problem, "agent-queue plan"
    yield from health.troubles(project, queue)

    for task in queue.active():
        if claims.is_overdue(task, queue.now):
            message = f"The lease of {task.agent} on task {task.id} has run out."
            yield message, "agent-orchestrate --once"

    if found := verdicts.red_target(queue):
        route, red = found
        message = f"When it was last tried, the check failed on {route.target} itself"
        yield f"{message}: {red.log.path}", red.hint

    for name in list_sync.kept_here(project, queue):
        left = sync.left_to_do(queue, name)
        if left and not list_paths.path_of(project.main, name).is_file():
            message = f"The task file {name} is missing, so its boxes cannot be ticked."
            yield message, _how_to_restore(project, name, left[0].id)


def _how_to_restore(project: Project, name: str, task_id: int) -> str:
    """Return the command that brings back a list from the last commit that had it, if any did."""
    git = project.repository.git
    if not is_outside(name):
        last_change = git.attempt("rev-list", "-1", "HEAD", "--", f":(literal){name}").out
        for commit in ("HEAD", f"{last_change[:12]}~"):
            if git.attempt("cat-file", "-t", f"{commit}:{name}").out == "blob":
                path = os.path.relpath(list_paths.path_of(project.main, name))
                return shlex.join(["git", "restore", f"--source={commit}", "--", path])
    return f"put it back, or cancel its tasks, such as with: agent-queue cancel {task_id}"


def _checkout_problems(project: Project) -> Iterator[Finding]:
    """Yield findings if the checkout cannot be updated, or its settings file is not followed.

    An update of ours that failed is finished here, since no other command would be the remedy.
    """
    if file := project.config.file:
        file.read()  # This sets its note, or raises if the file is broken.
        if file.note:
            yield file.note, "bring the file back, or: agent-queue init"

    if os.access(project.folder, os.W_OK):
        note = checkout.repair(project)
        if note:
            yield note, "fix that, then: agent-queue doctor"


def _git_problems(project: Project) -> Iterator[Finding]:
    """Yield a finding if git is too old, and raise if it has no name and email for commits."""
    version = project.repository.git("--version")
    major_and_minor = [int(part) for part in re.findall(r"\d+", version)[:2]]
    if major_and_minor < _OLDEST_GIT:
        yield f"{version} is too old.", "install git 2.39 or later"
    project.repository.require_identity()


def _check_problems(project: Project) -> Iterator[Finding]:
    """Yield findings if there is no check, if it fails on the target, or if it cannot fail."""
    configured = routes.for_folder(project, routes.folder_here())
    if not configured.command and project.settings.check != NONE:
        yield "No check is set, so branches land untested.", "agent-queue init --check CMD"

    route = _route_here(project)
    if not route.check or not route.command:
        return

    known = _check_view(project, route)
    if known["target"] == "red":
        proof = proofs.recall(project, route.check, str(routes.target_commit(project)))
        red = proofs.red_target(route, proof)
        yield red.message, red.hint
    if known["can_fail"] is False:
        unable = proofs.cannot_fail(route.check)
        yield unable.message, unable.hint


def _route_here(project: Project) -> Route:
    """Return the route for the working directory.

    If it has no check and the user has not turned that off, it gets the last one given as a flag.
    """
    route = routes.for_folder(project, routes.folder_here())
    if route.command or project.settings.check == NONE:
        return route
    if by_flag := proofs.last_tried(project):
        return replace(route, check=resolving.of_command(by_flag))
    return route


def _check_view(project: Project, route: Route) -> Json:
    """Return what is remembered of the check: whether the target passes, and whether it can fail.

    None stands for what has not been tried on the target as it is now.
    """
    tip = routes.target_commit(project)
    check = route.check or Check()
    view: Json = {
        "command": check.command or None,
        "guessed": check.guessed and bool(check.steps),
        "target": None,
        "can_fail": None,
    }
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
    if can_fail in ("yes", "no"):
        view["can_fail"] = can_fail == "yes"
    view["has_source"] = can_fail != "no_source"
    return view


def _token_problems(project: Project) -> Iterator[Finding]:
    """Yield a finding for each right that the forge's token lacks, if a forge is in use."""
    yield from rights.problems(project)


def _remote_problems(project: Project) -> Iterator[Finding]:
    """Yield a finding if the local target has commits that the remote lacks."""
    route = project.destination
    if unpushed := project.repository.unpushed(route):
        message = (
            f"Your local {route.target} has {unpushed} unpushed commits, which agents do not see."
        )
        yield message, project.repository.how_to_push(route)
