"""Finding the check of a commit, and what of the project's CI it leaves out."""

import sys
from functools import lru_cache
from pathlib import Path

from agent_queue.core.checks import mutation, resolving
from agent_queue.core.checks.resolving import FromCi, Resolution
from agent_queue.core.text import digest
from agent_queue.core.workflows import reading
from agent_queue.core.workflows.reading import Machine
from agent_queue.git.trees import tree_of
from agent_queue.system.settings import NONE, Settings

# Landings seldom change the CI files, so reading them again for each candidate would be waste.
_readings: dict[tuple[Path, str, Machine], FromCi] = {}


def by_settings(
    root: Path, commit: str | None, folder: str, settings: Settings, target: str
) -> Resolution | None:
    """Return None where the settings ask for no check."""
    chosen = settings.check
    if chosen == NONE:
        return None
    if chosen and isinstance(chosen, str):
        return Resolution(resolving.of_command(chosen))
    if isinstance(chosen, dict) and chosen:
        return resolving.of_named_steps(
            chosen, found_in(root, commit, "", machine(settings, target))
        )
    return found_in(root, commit, folder, machine(settings, target))


def machine(settings: Settings, target: str) -> Machine:
    has_services = bool(settings.services.up or settings.env)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return Machine("macos" if sys.platform == "darwin" else "linux", python, target, has_services)


@lru_cache(maxsize=64)
def found_in(root: Path, commit: str | None, folder: str, here: Machine) -> Resolution:
    return resolving.without_settings(tree_of(root, commit), folder, from_ci(root, commit, here))


def from_ci(root: Path, commit: str | None, here: Machine) -> FromCi:
    tree = tree_of(root, commit)
    files = digest(*((path, tree.blobs[path]) for path in reading.ci_files(tree.blobs)))
    key = (root, digest(files, mutation.own_files_id(tree.blobs)), here)
    if key not in _readings:
        _readings[key] = FromCi(*reading.read(tree, here), files)
    return _readings[key]
