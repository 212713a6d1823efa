"""This module finds out, in a few requests, which rights the forge's token lacks."""

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.forge.facts import Right
from agent_queue.service.forge import access
from agent_queue.service.project.context import Project

PURPOSES: dict[Right, str] = {
    "pulls": "open pull requests",
    "statuses": "read CI's statuses",
    "logs": "read CI's jobs and their logs",
    "merge": "merge pull requests",
    "issues": "write to issues",
}


def problems(project: Project) -> list[tuple[str, str]]:
    """Return each problem with the token, and its remedy. There are none if no forge is in use."""
    try:
        needed = _needed(project)
        if not needed:
            return []
        return _lacking(project, needed)
    except QueueError as error:
        return [(error.message, error.hint)]


def _needed(project: Project) -> list[Right]:
    """Return the rights that the project's settings and its queue call for."""
    queue = project.store.read()
    needed: list[Right] = []
    if project.destination.land != "push" or pulls.open_ones(queue):
        needed += ["pulls", "statuses", "logs"]
        if project.settings.auto_merge:
            needed.append("merge")
    if queue.ledger.issues:
        needed.append("issues")
    return needed


def _lacking(project: Project, needed: list[Right]) -> list[tuple[str, str]]:
    """Try each of the rights on the forge, and describe those that are refused."""
    forge = access.forge_of(project)
    if not forge.repository().can_push:
        problem = "The token's account may not write to the repository."
        return [(problem, "give that account write access, or use another's token")]

    target = project.destination.target
    found = []
    for right in needed:
        if name := forge.missing_right(right, target):
            found.append((f"The token may not {PURPOSES[right]}.", f"give it {name}"))
    if "pulls" in needed and not found:
        forge.rules(target)  # which raises if they cannot be read
    return found
