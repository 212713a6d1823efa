"""This module reads our pull requests' branches, which a person may delete at any moment."""

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.model.landing import Route
from agent_queue.service.project.context import Project


def find_tip(project: Project, route: Route) -> str | None:
    """Return the tip of the route's branch, or None if the branch is gone."""
    try:
        return project.repository.tip(route)
    except QueueError as error:
        if error.code != "no_target":
            raise
        return None


def tip(project: Project, route: Route) -> str:
    """Return the tip of the route's branch, or raise `pull_request_ended` if it is gone."""
    if found := find_tip(project, route):
        return found
    raise QueueError(
        pulls.GONE, f"The branch {route.target} is gone, as after a merge.", "agent-queue run"
    )
