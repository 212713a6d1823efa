"""Finding the home folder's dotfiles, and what programs need of them."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import agent_queue
from agent_queue.core.confinement import home
from agent_queue.git.command import Git
from agent_queue.sandbox.access import is_within

SYSTEM = ["/bin", "/sbin", "/usr", "/etc", "/proc", "/sys", "/lib", "/dev", "/nix"]
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_GIT_PATHS = (
    r"^(include\.path|includeif\..*\.path|core\.(excludesfile|attributesfile|hookspath)|commit\.template"
    r"|init\.templatedir|http\.(.*\.)?sslca(info|path))$"
)
_SECONDS_BETWEEN_LOOKS = 60


def real(paths: Iterable[str | Path]) -> list[str]:
    return list(dict.fromkeys(map(os.path.realpath, paths)))


def with_link_targets(paths: Iterable[str]) -> Iterator[str]:
    """Keys and settings are often kept elsewhere, and linked into their folder."""
    for path in paths:
        yield path
        with suppress(OSError):
            yield from (entry.path for entry in os.scandir(path) if entry.is_symlink())


def hidden(env: Mapping[str, str]) -> list[str]:
    """Return the dotfiles, by their real paths. A link or a variable that leads to more than that hides nothing."""
    folder = os.path.realpath(env.get("HOME") or Path.home())
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)
    found = real(home.hidden({**env, "HOME": folder}, names))
    inside_system = [each for each in SYSTEM if not is_within(folder, [each])]
    return [
        path
        for path in found
        if not is_within(folder, [path]) and not is_within(path, inside_system)
    ]


def needed(env: Mapping[str, str], program: str, writable: list[str]) -> list[str]:
    """Return the toolchains, the programs on PATH and our own. No link counts that a confined command could make."""

    def trusted(paths: Iterable[str]) -> list[str]:
        existing = (path for path in paths if path.startswith("/") and os.path.exists(path))
        return [path for path in existing if not _passes_through(path, writable)]

    on_path = trusted(env.get("PATH", "").split(os.pathsep))
    listed = with_link_targets(folder for folder in on_path if folder not in _SYSTEM_PROGRAMS)
    programs = [path for path in real([*listed, *trusted([program])]) if os.path.isfile(path)]
    shared = real(home.shared_folders(env))
    folders = {*real(on_path), *map(os.path.dirname, programs)}
    installs = [path for folder in folders for path in home.installed_with(folder)]
    ours = [sys.prefix, sys.base_prefix, *agent_queue.__path__]
    found = real(
        [*with_link_targets(trusted(home.toolchains(env))), *programs, *trusted(installs), *ours]
    )
    return [path for path in found if not any(is_within(folder, [path]) for folder in shared)]


def _passes_through(path: str, folders: list[str]) -> bool:
    return any(is_within(step, folders) for step in real([path, *Path(path).parents]))


def of_git(root: Path) -> tuple[str, ...]:
    """Return the files that git's configuration is in or names. Git stops at an include that it cannot read."""
    return _of_git(root, int(time.monotonic() / _SECONDS_BETWEEN_LOOKS))


@lru_cache(maxsize=8)
def _of_git(root: Path, _period: int) -> tuple[str, ...]:
    words = (
        Git(root)
        .attempt("config", "-z", "--show-origin", "--type=path", "--get-regexp", _GIT_PATHS)
        .out.split("\0")
    )
    found = []
    for origin, entry in zip(words[::2], words[1::2], strict=False):
        key, _, value = entry.partition("\n")
        if key.startswith("include"):
            found.append(str((root / origin.removeprefix("file:")).parent / value))
        elif os.path.isabs(value):
            found.append(value)
    return tuple(found)
