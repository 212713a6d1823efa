"""This module finds the project's forge, and connects to it."""

import logging
from functools import lru_cache

from agent_queue.core.errors import QueueError, usage
from agent_queue.forge.base import Address, Forge
from agent_queue.service.project.context import Project
from agent_queue.system import environment
from agent_queue.system.settings import FILE_NAME

log = logging.getLogger(__name__)

_found: dict[tuple[str, str | None], Address] = {}


def address_of(project: Project) -> Address | None:
    """Return the address of the project's forge, if it has one. Only a success is remembered."""
    from agent_queue.forge.address import locate

    if project.remote is None:
        return None
    key = (project.remote.location(), project.settings.forge)
    if key not in _found:
        address = locate(*key)
        if address is None:
            return None
        log.info("The forge is %s, with its API at %s", address.kind, address.api)
        _found[key] = address
    return _found[key]


def forge_of(project: Project) -> Forge:
    """Return a client for the project's forge, or raise if there is no forge or no token."""
    return connected(require_address(project))


def require_address(project: Project) -> Address:
    """Return the address of the project's forge, or raise an error that says what to set."""
    if project.remote is None:
        raise usage(
            "Pull requests and issues need a remote.", "leave out --no-push, or add --land push"
        )
    address = address_of(project)
    if address is None:
        message = f"{project.remote.name} is not known to be on GitHub or Gitea."
        hint = f"set `forge: gitea URL` or `forge: github URL` in {FILE_NAME}"
        raise QueueError("no_forge", message, hint)
    return address


@lru_cache
def connected(address: Address) -> Forge:
    """Return this process's one client for the forge at that address."""
    from agent_queue.forge.connect import connect

    return connect(address)


def require_way_to_land(project: Project) -> None:
    """Raise before any agent starts if finished work could not reach the target."""
    route = project.destination
    if route.land != "push" or project.settings.land not in (None, "push"):
        forge = forge_of(project)
        forge.rules(route.target)  # which also tries the token
        if parent := forge.repository().fork_of:
            project.notify_once(
                f"{route.remote} is a fork of {parent}. Pull requests open in the fork, "
                f"against its own {route.target}, and not in {parent}."
            )
    elif project.config.overrides.get("land") != "push" and _requires_pull_request(project):
        message = f"{route.target} is protected, and takes changes by pull request."
        raise QueueError("needs_pull_request", message, "add --land pr, or --land pr-per-task")


def _requires_pull_request(project: Project) -> bool:
    """Return whether the target is known to take changes only by pull request.

    Pushing needs no token, so where the forge cannot be asked, the answer is False.
    """
    location = project.remote.location() if project.remote else ""
    if not (project.settings.forge or "github.com" in location or environment.has_forge_token()):
        return False
    try:
        address = address_of(project)
        if address is None:
            return False
        return connected(address).rules(project.destination.target).requires_pull_request
    except QueueError as error:
        if error.code == "bad_settings":
            raise
        log.info("The target's rules cannot be read (%s), so a push will be tried", error.code)
        return False
