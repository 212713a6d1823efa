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
SYSTEM += ["/System", "/private/etc"]
_SYSTEM_PROGRAMS = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
# These keys of git's configuration name files that git reads.
_GIT_PATHS = (
    r"^(include\.path|includeif\..*\.path|core\.(excludesfile|attributesfile|hookspath)"
    r"|commit\.template|init\.templatedir|http\.(.*\.)?sslca(info|path))$"
)
_SECONDS_BETWEEN_LOOKS = 60


def real(paths: Iterable[str | Path]) -> list[str]:
    """Return the paths with their links resolved, in order and without repeats."""
    return list(dict.fromkeys(map(os.path.realpath, paths)))


def with_link_targets(paths: Iterable[str]) -> Iterator[str]:
    """Yield each path, and the links directly inside it for the caller to resolve.

    Keys and settings are often kept elsewhere, and linked into their folder.
    """
    for path in paths:
        yield path
        with suppress(OSError):
            yield from (entry.path for entry in os.scandir(path) if entry.is_symlink())


def hidden(env: Mapping[str, str]) -> list[str]:
    """Return the real paths of the dotfiles, which the sandbox hides.

    A link or a variable that leads to the whole home folder, or into the system, hides nothing.
    """
    folder = os.path.realpath(env.get("HOME") or Path.home())
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)

    found = real(home.hidden({**env, "HOME": folder}, names))
    system = [each for each in SYSTEM if not is_within(folder, [each])]
    return [path for path in found if not is_within(folder, [path]) and not is_within(path, system)]


def needed(env: Mapping[str, str], program: str, writable: list[str]) -> list[str]:
    """Return what must stay readable: the toolchains, the programs on PATH and our own code.

    No link counts that a sandboxed command could have made in one of the `writable` folders.
    """
    on_path = _trusted(env.get("PATH", "").split(os.pathsep), writable)
    listed = with_link_targets(folder for folder in on_path if folder not in _SYSTEM_PROGRAMS)
    candidates = real([*listed, *_trusted([program], writable)])
    programs = [path for path in candidates if os.path.isfile(path)]

    installs: list[str] = []
    for folder in {*real(on_path), *map(os.path.dirname, programs)}:
        installs += home.installed_with(folder)

    toolchains = with_link_targets(_trusted(home.toolchains(env), writable))
    ours = [sys.prefix, sys.base_prefix, *agent_queue.__path__]
    found = real([*toolchains, *programs, *_trusted(installs, writable), *ours])

    shared = real(home.shared_folders(env))
    return [path for path in found if not any(is_within(folder, [path]) for folder in shared)]


def _trusted(paths: Iterable[str], writable: list[str]) -> list[str]:
    """Return the absolute paths that exist, and do not lead through a writable folder."""
    existing = (path for path in paths if path.startswith("/") and os.path.exists(path))
    return [path for path in existing if not _passes_through(path, writable)]


def _passes_through(path: str, folders: list[str]) -> bool:
    """Return whether the path, or any folder on the way to it, resolves into one of the folders."""
    return any(is_within(step, folders) for step in real([path, *Path(path).parents]))


def of_git(root: Path) -> tuple[str, ...]:
    """Return the files that git's configuration includes or names.

    They must stay readable, since git stops at an include that it cannot read.
    """
    return _of_git(root, int(time.monotonic() / _SECONDS_BETWEEN_LOOKS))


@lru_cache(maxsize=8)
def _of_git(root: Path, _period: int) -> tuple[str, ...]:
    """Ask git for the files that its configuration names, once in each period."""
    flags = ("-z", "--show-origin", "--type=path")
    words = Git(root).attempt("config", *flags, "--get-regexp", _GIT_PATHS).out.split("\0")

    found = []
    for origin, entry in zip(words[::2], words[1::2], strict=False):
        key, _, value = entry.partition("\n")
        if key.startswith("include"):
            including_file = root / origin.removeprefix("file:")
            found.append(str(including_file.parent / value))
        elif os.path.isabs(value):
            found.append(value)
    return tuple(found)
