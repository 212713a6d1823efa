"""Finding the check of a commit, and what of the project's CI it leaves out."""

import sys
from functools import lru_cache
from pathlib import Path
from typing import Literal

from agent_queue.core.checks import mutation, resolving
from agent_queue.core.checks.resolving import FromCi, Resolution
from agent_queue.core.text import digest
from agent_queue.core.workflows import reading
from agent_queue.core.workflows.reading import Machine
from agent_queue.git.trees import tree_of
from agent_queue.system import platform
from agent_queue.system.settings import NONE, Settings

# Landings seldom change the CI files, so reading them again for each candidate would be waste.
_readings: dict[tuple[Path, str, Machine], FromCi] = {}


def by_settings(
    root: Path, commit: str | None, folder: str, settings: Settings, target: str
) -> Resolution | None:
    """Return the check that the settings name, or else the one found in the commit.

    Return None if the settings ask for no check.
    """
    chosen = settings.check
    if chosen == NONE:
        return None
    if not chosen:
        return found_in(root, commit, folder, machine(settings, target))
    if isinstance(chosen, str):
        return Resolution(resolving.of_command(chosen))

    found = found_in(root, commit, "", machine(settings, target))
    return resolving.of_named_steps(chosen, found)


def machine(settings: Settings, target: str) -> Machine:
    """Describe this machine, which decides the CI steps that can run here."""
    system: Literal["linux", "macos"] = "macos" if platform.is_macos() else "linux"
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    has_services = bool(settings.services.up or settings.env)
    return Machine(system, python, target, has_services)


@lru_cache(maxsize=64)
def found_in(root: Path, commit: str | None, folder: str, here: Machine) -> Resolution:
    """Return the check that the commit's own files suggest for a folder, whatever is set."""
    return resolving.without_settings(tree_of(root, commit), folder, from_ci(root, commit, here))


def from_ci(root: Path, commit: str | None, here: Machine) -> FromCi:
    """Return what the commit's CI files ask for. They are read again only when they change."""
    tree = tree_of(root, commit)
    ci_files = [(path, tree.blobs[path]) for path in reading.ci_files(tree.blobs)]
    ci_digest = digest(*ci_files)

    key = (root, digest(ci_digest, mutation.own_files_id(tree.blobs)), here)
    if key not in _readings:
        _readings[key] = FromCi(*reading.read(tree, here), ci_digest)
    return _readings[key]
