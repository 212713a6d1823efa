"""Reaching the project's forge."""

from functools import lru_cache

from agent_queue.core.errors import QueueError, usage
from agent_queue.forge.base import Address, Forge
from agent_queue.service.project.context import Project
from agent_queue.system import environment
from agent_queue.system.settings import FILE_NAME

_found: dict[tuple[str, str | None], Address] = {}


def address_of(project: Project) -> Address | None:
    from agent_queue.forge.address import locate

    if project.remote is None:
        return None
    key = (project.remote.location(), project.settings.forge)
    if key not in _found and (address := locate(*key)):
        _found[key] = address
    return _found.get(key)


def forge_of(project: Project) -> Forge:
    return connected(require_address(project))


def require_address(project: Project) -> Address:
    if project.remote is None:
        raise usage(
            "Pull requests and issues need a remote.", "leave out --no-push, or add --land push"
        )
    address = address_of(project)
    if address is None:
        message = f"{project.remote.name} is not known to be on GitHub or Gitea."
        raise QueueError(
            "no_forge", message, f"set `forge: gitea URL` or `forge: github URL` in {FILE_NAME}"
        )
    return address


@lru_cache
def connected(address: Address) -> Forge:
    from agent_queue.forge.connect import connect

    return connect(address)


def require_way_to_land(project: Project) -> None:
    """Before any agent starts."""
    route = project.destination
    if route.land != "push" or project.settings.land not in (None, "push"):
        forge_of(project).rules(route.target)  # which also tries the token
    elif project.config.overrides.get("land") != "push" and _requires_pull_request(project):
        message = f"{route.target} is protected, and takes changes by pull request."
        raise QueueError("needs_pull_request", message, "add --land pr, or --land pr-per-task")


def _requires_pull_request(project: Project) -> bool:
    """False where we cannot know. Pushing needs no token."""
    location = project.remote.location() if project.remote else ""
    if not (project.settings.forge or "github.com" in location or environment.has_forge_token()):
        return False
    try:
        address = address_of(project)
        return (
            address is not None
            and connected(address).rules(project.destination.target).requires_pull_request
        )
    except QueueError as error:
        if error.code == "bad_settings":
            raise
        return False
