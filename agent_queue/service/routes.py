"""Where a piece of work lands, and behind which check."""

import posixpath
import shlex
from functools import lru_cache
from pathlib import Path

from agent_queue.core.checks import folders
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.tasks.paths import is_outside
from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.recipe import Recipe
from agent_queue.git import discovery
from agent_queue.git.trees import tree_of
from agent_queue.service.project.context import Project
from agent_queue.system import environment
from agent_queue.system.settings import NONE


def through_our_remote(project: Project, route: Route) -> Route:
    """Clones name the remote as they like."""
    return replace(route, remote=project.remote.name) if project.remote else route


def for_folder(project: Project, folder: str = "") -> Route:
    chosen, destination = (
        project.settings.check,
        replace(project.destination, confined=project.settings.sandbox == "on"),
    )
    if chosen:
        return replace(destination, check=None if chosen == NONE else chosen)
    check = _guess(project.root, target_commit(project), folder)
    return replace(destination, check=check, guessed=check is not None)


def for_task(project: Project, task: Task | None) -> Route:
    if task is None:
        return for_folder(project)
    route = for_folder(project, list_folder(task))
    return replace(route, confined=route.confined or task.work.confined)


@lru_cache(maxsize=64)
def _guess(root: Path, commit: str | None, folder: str) -> str | None:
    return folders.guess(tree_of(root, commit), folder)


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
    if route.check is None and project.settings.check != NONE:
        message = "No check is set, so nothing would keep broken work off the target."
        raise QueueError("no_check", message, 'agent-queue run --check "make test", or --no-check')
    return route


def recipe_for(project: Project, route: Route) -> Recipe:
    return detect(tree_of(project.root, target_commit(project)), folders.split(route.check or "")[0])


def setup_of(project: Project, route: Route, recipe: Recipe) -> str | None:
    """The user's, or else the recipe's."""
    if chosen := project.settings.setup:
        return None if chosen == NONE else chosen
    return folders.in_folder(folders.split(route.check or "")[0], recipe.setup) if recipe.setup else None


def agent_folder(task: Task, route: Route) -> str:
    return folders.for_agent(route.check, list_folder(task))


def check_for_agents(project: Project, route: Route, folder: str) -> str | None:
    """The check as an agent in that folder should type it. Their permission rules do not see through variables."""
    if route.check is None:
        return None
    check = folders.split(route.check)[1] if folder else route.check
    check = check.replace("$AGENT_QUEUE_ROOT", str(project.root))
    lane = project.settings.check_lane
    return shlex.join([environment.program("tq"), "-q", lane, "sh", "-c", check]) if lane else check
