"""Where a piece of work lands, and behind which check."""

import posixpath
import shlex

from agent_queue.core.checks import folders, mutation
from agent_queue.core.checks.resolving import Resolution
from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check, LeftOut, in_folder
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.recipe import Recipe
from agent_queue.git import discovery
from agent_queue.git.trees import tree_of
from agent_queue.service.project import resolution
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.system import environment
from agent_queue.system.settings import NONE


def through_our_remote(project: Project, route: Route) -> Route:
    """Return the route with our name for its remote, since each clone names that as it likes."""
    remote = project.remote
    if remote is None:
        return route
    return replace(route, remote=remote.name)


def for_folder(project: Project, folder: str = "") -> Route:
    """Return the target, the check and the sandbox choice for work in this folder."""
    found = _resolved(project, folder)
    check = found.check if found else None
    return replace(project.destination, check=check, confined=project.settings.sandbox == "on")


def left_out(project: Project, folder: str = "") -> list[LeftOut]:
    """Return what the project's CI checks and we do not.

    This includes the steps that have failed on the bare target.
    """
    found = _resolved(project, folder)
    if found is None:
        return []
    return [*found.left_out, *Standings(project.folder).left_out(found.check)]


def remember_left_out(project: Project) -> None:
    """Write down what the check leaves out, for the inbox and the report."""
    found = _resolved(project, "")
    if found is None:
        Standings(project.folder).note_seen(Check(), [])
    else:
        Standings(project.folder).note_seen(found.check, found.left_out)


def _resolved(project: Project, folder: str) -> Resolution | None:
    """Return the folder's check as of the target's commit, or None if no check is wanted."""
    chosen = project.settings.check
    is_plain_command = chosen and isinstance(chosen, str)
    commit = None if is_plain_command else target_commit(project)
    return resolution.by_settings(
        project.root, commit, folder, project.settings, project.destination.target
    )


def for_task(project: Project, task: Task | None) -> Route:
    """Return the route for the folder of the task's list. Sandboxed work stays in the sandbox."""
    if task is None:
        return for_folder(project)
    route = for_folder(project, list_folder(task))
    return replace(route, confined=route.confined or task.work.confined)


def target_commit(project: Project) -> str | None:
    """Return the target's last known commit, or else HEAD, without fetching.

    Guesses go by this commit, since the checkout may be sparse, edited or on another branch.
    """
    repository = project.repository
    return repository.last_known_tip(project.destination) or repository.git.commit_of("HEAD")


def list_folder(task: Task) -> str:
    """Return the repository's folder that holds the task's list. An empty string is the root."""
    if task.source is None or is_outside(task.source.file):
        return ""
    return posixpath.dirname(task.source.file)


def folder_here() -> str:
    """Return the working directory, relative to the root of whichever worktree it is in."""
    here = discovery.working_directory()
    checkout = discovery.find_checkout(here)
    if checkout is None:
        return ""
    return "/".join(here.relative_to(checkout.top).parts)


def typed_here(project: Project, check: str) -> str:
    """Turn a `--check` flag, which may be typed in a subfolder, into a command for the root."""
    folder = folder_here()
    if not folder or check == NONE:
        return check
    return folders.as_typed(tree_of(project.root, target_commit(project)), folder, check)


def require_check(project: Project, route: Route) -> Route:
    """Refuse a guessed check that runs no tests, if the project has test files.

    A project without tests may start, since its check is taken up when it has one.
    """
    if route.check is None or route.check.has_tests or not route.check.guessed:
        return route
    if mutation.has_test_files(tree_of(project.root, target_commit(project)).blobs):
        message = "No check is set, and we cannot tell how this project's tests are run."
        raise QueueError("no_check", message, 'agent-queue run --check "make test", or --no-check')
    return route


def recipe_for(project: Project, route: Route) -> Recipe:
    """Detect the toolchain of the check's folder, as it is on the target."""
    return detect(tree_of(project.root, target_commit(project)), _check_folder(route))


def _check_folder(route: Route) -> str:
    return route.check.folder if route.check else ""


def setup_of(project: Project, route: Route, recipe: Recipe) -> str | None:
    """Return the user's setup command, or else the recipe's. Return None if there is none."""
    chosen = project.settings.setup
    if chosen == NONE:
        return None
    if chosen:
        return chosen
    if recipe.setup:
        return in_folder(_check_folder(route), recipe.setup)
    return None


def agent_folder(task: Task, route: Route) -> str:
    """Return the folder of the worktree in which the task's agent should start."""
    return folders.for_agent(route.check, list_folder(task))


def check_for_agents(project: Project, route: Route, folder: str) -> list[str]:
    """Return the check's steps as an agent in that folder would type them."""
    lines = []
    for step in Standings(project.folder).due(route.check or Check()):
        relative = ""
        if step.folder != folder:
            relative = posixpath.relpath(f"/{step.folder}", f"/{folder}")
        line = in_folder(relative, step.command)

        # An agent's permission rules cannot read variables.
        line = line.replace("$AGENT_QUEUE_ROOT", str(project.root)).strip()
        if lane := project.settings.check_lane:
            line = shlex.join([environment.program("tq"), "-q", lane, "sh", "-c", line])
        lines.append(line)
    return lines
