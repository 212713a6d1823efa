"""What `sandbox_allow` would have to name, for a command that failed in the sandbox."""

import os
from pathlib import Path

from agent_queue.core.confinement import allowances, home, places, refusals
from agent_queue.sandbox.access import is_within
from agent_queue.service.confinement import dotfiles
from agent_queue.service.confinement.sandboxed_command import PRIVATE_TEMP, Confinement
from agent_queue.system import secret_files
from agent_queue.system.settings import FILE_NAME

# A login shell complains of these, and goes on without them.
_SHELL_START_UP = (
    ".profile",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bashrc",
    ".zshenv",
    ".zprofile",
)


def wanted(terms: Confinement, output: str) -> list[str]:
    entries = [
        entry for path in refusals.paths_in(output) if (entry := _entry_for(terms, Path(path)))
    ]
    entries += refusals.variables_in(output, allowances.withheld(os.environ, terms.variables))
    return list(dict.fromkeys(entries))[: refusals.MOST]


def note(terms: Confinement, output: str) -> str:
    """For the end of its log. Empty if the output tells of no refusal."""
    entries = wanted(terms, output)
    if not entries:
        return ""
    return f"\n[it ran in the sandbox. If it needs this, a person adds to {FILE_NAME}: {refusals.setting(entries)}]\n"


def _entry_for(terms: Confinement, path: Path) -> str | None:
    if is_within(str(path), [terms.worktree, *dotfiles.SYSTEM]) or str(path).startswith(
        str(PRIVATE_TEMP)
    ):
        return None
    if path.name in _SHELL_START_UP:
        return None
    if is_within(str(path), places.credentials(os.environ)) or _is_hidden_file(terms, path):
        return allowances.READ_ONLY + _shown(path)
    place = next(each for each in (path, *path.parents) if os.path.exists(each))
    if place != path and (
        str(place) in home.shared_folders(os.environ) or _holds_ours(terms, place)
    ):
        missing = place / path.relative_to(place).parts[0]
        place, is_folder = missing, missing != path or not missing.suffix
    else:
        is_folder = place.is_dir()
    if _is_ours(terms, place) or _holds_ours(terms, place):
        return None
    return f"{_shown(place)}/" if is_folder else _shown(place)


def _is_hidden_file(terms: Confinement, path: Path) -> bool:
    """Return whether it could not even be read. In a cache, it is writing that a program wants."""
    if str(path) in terms.hidden:
        return secret_files.is_dotenv(path.name)
    if _is_ours(terms, path) or not os.path.isfile(path) or {".cache", "Caches"} & set(path.parts):
        return False
    readable = [
        *dotfiles.needed(os.environ, "", []),
        *dotfiles.real([*terms.readable, *terms.settings, *terms.checkout]),
    ]
    target = os.path.realpath(path)
    return is_within(target, dotfiles.hidden(os.environ)) and not is_within(target, readable)


def _is_ours(terms: Confinement, path: Path) -> bool:
    return is_within(str(path), list(terms.hidden)) or ".git" in path.parts


def _holds_ours(terms: Confinement, folder: Path) -> bool:
    return any(is_within(path, [str(folder)]) for path in terms.guarded)


def _shown(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
