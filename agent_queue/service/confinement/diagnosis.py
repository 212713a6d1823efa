"""What `sandbox_allow` would have to name, for a command that failed in the sandbox."""

import os
from pathlib import Path

from agent_queue.core.confinement import allowances, home, places, refusals
from agent_queue.sandbox.access import is_within
from agent_queue.service.confinement import dotfiles
from agent_queue.service.confinement.sandboxed_command import PRIVATE_TEMP, Confinement
from agent_queue.system import platform, secret_files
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


def wanted(policy: Confinement, output: str) -> list[str]:
    """Return `sandbox_allow` entries for the paths and variables that the output complains of."""
    entries = []
    for path in refusals.paths_in(output):
        if entry := _entry_for(policy, Path(path)):
            entries.append(entry)
    entries += refusals.variables_in(output, allowances.withheld(os.environ, policy.variables))

    distinct = list(dict.fromkeys(entries))
    return distinct[: refusals.MOST]


def note(policy: Confinement, output: str) -> str:
    """Return advice for the end of a failed command's log, or "" if it shows no refusal."""
    if refusals.shows_nested_sandbox(output):
        return (
            "\n[it ran in the sandbox, inside which a tool cannot start its own. Turn the tool's "
            "off, as with `swift test --disable-sandbox` or Chrome's `--no-sandbox`; "
            f"or a person sets `sandbox: off` in {FILE_NAME}]\n"
        )

    entries = wanted(policy, output)
    if not entries:
        return ""
    return (
        "\n[it ran in the sandbox. If it needs this, "
        f"a person adds to {FILE_NAME}: {refusals.setting(entries)}]\n"
    )


def _entry_for(policy: Confinement, path: Path) -> str | None:
    """Return the `sandbox_allow` entry that opens a refused path, or None if none should."""
    if is_within(str(path), [policy.worktree, *dotfiles.real([policy.worktree]), *dotfiles.SYSTEM]):
        return None
    if _is_private_temp(path) or path.name in _SHELL_START_UP:
        return None
    if any(map(path.is_relative_to, platform.keychain_places(os.environ))):
        return None  # An entry would open it to every command, and only the CLI should have it.
    if is_within(str(path), places.credentials(os.environ)) or _is_hidden_file(policy, path):
        return allowances.READ_ONLY + _shown(path)

    place, is_folder = _place_to_open(policy, path)
    if _is_ours(policy, place) or _holds_ours(policy, place):
        return None
    if is_folder:
        return f"{_shown(place)}/"
    return _shown(place)


def _is_private_temp(path: Path) -> bool:
    """Return whether the path is in a command's temporary folder. On macOS, /tmp is a link."""
    return str(path).startswith((str(PRIVATE_TEMP), str(PRIVATE_TEMP.resolve())))


def _place_to_open(policy: Confinement, path: Path) -> tuple[Path, bool]:
    """Return what must be writable for this path to be written, and whether that is a folder.

    It is the nearest place that exists. If that is too wide to open, as the home folder is, it is
    the missing entry just below it.
    """
    existing = next(each for each in (path, *path.parents) if os.path.exists(each))
    if existing == path:
        return path, path.is_dir()

    is_too_wide = str(existing) in home.shared_folders(os.environ) or _holds_ours(policy, existing)
    if not is_too_wide:
        return existing, existing.is_dir()

    missing = existing / path.relative_to(existing).parts[0]
    return missing, missing != path or not missing.suffix


def _is_hidden_file(policy: Confinement, path: Path) -> bool:
    """Return whether the path is a file that the sandbox did not even let the command read."""
    if str(path) in policy.hidden:
        return secret_files.is_dotenv(path.name)
    if _is_ours(policy, path) or not os.path.isfile(path):
        return False
    if ".cache" in path.parts or "Caches" in path.parts:  # There, a program wants to write.
        return False

    readable = dotfiles.needed(os.environ, "", [])
    readable += dotfiles.real([*policy.readable, *policy.settings, *policy.checkout])
    target = os.path.realpath(path)
    return is_within(target, dotfiles.hidden(os.environ)) and not is_within(target, readable)


def _is_ours(policy: Confinement, path: Path) -> bool:
    """Return whether the path is in a git folder, or in a place that we hide on purpose."""
    return is_within(str(path), list(policy.hidden)) or ".git" in path.parts


def _holds_ours(policy: Confinement, folder: Path) -> bool:
    """Return whether opening the folder would also open a guarded place, such as the checkout."""
    return any(is_within(path, [str(folder)]) for path in policy.guarded)


def _shown(path: Path) -> str:
    """Return the path as a user would write it, with `~` for the home folder."""
    if path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home())}"
    return str(path)
