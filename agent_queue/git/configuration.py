"""Git's configuration as one worktree sees it, and the same settings as the text of a file."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_queue.git import discovery
from agent_queue.git.command import Git

_CLOCK_TICK_NS = 20_000_000  # two changes within one get the same stamp


class Setting(NamedTuple):
    scope: str
    key: str
    value: str


class _Reading(NamedTuple):
    settings: list[Setting]
    stamps: dict[Path, int]  # when each file that they may come from was last changed


# Each task asks several times, and a git process costs far more than a look at the files.
_readings: dict[Path, _Reading] = {}


def read(git: Git) -> list[Setting]:
    """Return every setting in force, with includes resolved. Of two with one key, the later wins.

    The answer is remembered until one of the files that it came from changes.
    """
    known = _readings.get(git.top)
    if known and all(_changed_at(path) == stamp for path, stamp in known.stamps.items()):
        return known.settings

    began = time.time_ns()
    settings, origins = _listed(git)
    checkout = discovery.checkout_at(git.top)
    depends_on_branch = any(setting.key.startswith("includeif.onbranch") for setting in settings)
    if checkout and not depends_on_branch:
        sources = {*origins, checkout.git_dir / "config.worktree", Path.home() / ".gitconfig"}
        stamps = {path: _changed_at(path) for path in sources}
        if max(stamps.values()) < began - _CLOCK_TICK_NS:
            _readings[git.top] = _Reading(settings, stamps)
    return settings


def read_file(git: Git, path: Path) -> list[Setting]:
    """Return the settings of one config file."""
    settings, _ = _listed(git, "--file", str(path))
    return settings


def _listed(git: Git, *source: str) -> tuple[list[Setting], set[Path]]:
    """Return the settings that `git config --list` shows, and the files that they come from."""
    listed = git.attempt("config", "-z", "--show-scope", "--show-origin", *source, "--list")
    words = listed.out.split("\0")

    settings = []
    origins = set()
    for scope, origin, entry in zip(words[::3], words[1::3], words[2::3], strict=False):
        key, has_value, value = entry.partition("\n")
        settings.append(Setting(scope, key, value if has_value else "true"))
        if origin.startswith("file:"):
            origins.add(git.top / origin.removeprefix("file:"))
    return settings, origins


def _changed_at(path: Path) -> int:
    """Return the file's ctime in nanoseconds, or 0 if it cannot be seen."""
    with suppress(OSError):
        return path.stat().st_ctime_ns
    return 0


def as_file(settings: Iterable[tuple[str, str]]) -> str:
    """Return the text of a git config file with these keys and values."""
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        if has_subsection:
            section = f"{section} {_quoted(subsection)}"
        lines.append(f"[{section}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
