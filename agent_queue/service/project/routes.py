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
    """Clones name the remote as they like."""
    return replace(route, remote=project.remote.name) if project.remote else route


def for_folder(project: Project, folder: str = "") -> Route:
    found = _resolved(project, folder)
    return replace(
        project.destination,
        check=found.check if found else None,
        confined=project.settings.sandbox == "on",
    )


def left_out(project: Project, folder: str = "") -> list[LeftOut]:
    """Return what the project's CI checks and we do not, with the steps that have failed on the bare target."""
    found = _resolved(project, folder)
    return [*found.left_out, *Standings(project.folder).left_out(found.check)] if found else []


def _resolved(project: Project, folder: str) -> Resolution | None:
    chosen = project.settings.check
    commit = None if chosen and isinstance(chosen, str) else target_commit(project)
    return resolution.by_settings(
        project.root, commit, folder, project.settings, project.destination.target
    )


def for_task(project: Project, task: Task | None) -> Route:
    if task is None:
        return for_folder(project)
    route = for_folder(project, list_folder(task))
    return replace(route, confined=route.confined or task.work.confined)


def target_commit(project: Project) -> str | None:
    """What guesses go by: the checkout may be sparse, edited or on another branch. It costs no fetch."""
    repository = project.repository
    return repository.last_known_tip(project.destination) or repository.git.commit_of("HEAD")


def list_folder(task: Task) -> str:
    is_inside = task.source and not is_outside(task.source.file)
    return posixpath.dirname(task.source.file) if task.source and is_inside else ""


def folder_here() -> str:
    """The working directory, from the root of whichever worktree it is in."""
    here = discovery.working_directory()
    checkout = discovery.find_checkout(here)
    return "/".join(here.relative_to(checkout.top).parts) if checkout else ""


def typed_here(project: Project, check: str) -> str:
    """A `--check` flag, as it runs from the root."""
    folder = folder_here()
    if not folder or check == NONE:
        return check
    return folders.as_typed(tree_of(project.root, target_commit(project)), folder, check)


def require_check(project: Project, route: Route) -> Route:
    """A project without tests may start, since its check is taken up when it has one."""
    if route.check is None or route.check.has_tests or not route.check.guessed:
        return route
    if mutation.has_test_files(tree_of(project.root, target_commit(project)).blobs):
        message = "No check is set, and we cannot tell how this project's tests are run."
        raise QueueError("no_check", message, 'agent-queue run --check "make test", or --no-check')
    return route


def recipe_for(project: Project, route: Route) -> Recipe:
    return detect(tree_of(project.root, target_commit(project)), _folder_of(route))


def _folder_of(route: Route) -> str:
    return route.check.folder if route.check else ""


def setup_of(project: Project, route: Route, recipe: Recipe) -> str | None:
    """The user's, or else the recipe's."""
    if chosen := project.settings.setup:
        return None if chosen == NONE else chosen
    return in_folder(_folder_of(route), recipe.setup) if recipe.setup else None


def agent_folder(task: Task, route: Route) -> str:
    return folders.for_agent(route.check, list_folder(task))


def check_for_agents(project: Project, route: Route, folder: str) -> list[str]:
    """Return the steps as an agent in that folder would type them. Its permission rules cannot read variables."""
    lines = []
    for step in Standings(project.folder).due(route.check or Check()):
        line = in_folder(
            "" if step.folder == folder else posixpath.relpath(f"/{step.folder}", f"/{folder}"),
            step.command,
        )
        line = line.replace("$AGENT_QUEUE_ROOT", str(project.root)).strip()
        if lane := project.settings.check_lane:
            line = shlex.join([environment.program("tq"), "-q", lane, "sh", "-c", line])
        lines.append(line)
    return lines
