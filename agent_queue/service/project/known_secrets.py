"""The secrets that an agent of this checkout could read. Knowing them lets us keep them in.

The decision log's handler calls `values`, so nothing here may log.
"""

import os
import re
import time
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from agent_queue.core.confinement import places, secret_values
from agent_queue.git import changes
from agent_queue.git.command import Git
from agent_queue.git.copied_files import INCLUDE_FILE
from agent_queue.system import secret_files

_DEPENDENCIES = (
    "node_modules",
    "site-packages",
    "__pycache__",
    "vendor",
    "venv",
    ".venv",
    "target",
    "Pods",
    ".git",
)
_SAMPLE = re.compile(r"(?i)\b(example|sample|template|dist|defaults|schema)\b")
_ALSO_READABLE = (".claude/settings.local.json", ".git/config", ".npmrc")

# A search stops at these limits, so that no repository can make it slow.
_MAX_DEPTH = 4
_MAX_FOLDERS = 300
_MAX_COPIES_IN_FOLDER = 200
_SECONDS_BETWEEN_SEARCHES = 30

# No secret is forgotten, since a worktree keeps its copy after the user has changed the original.
_seen: dict[Path | None, set[str]] = {}


def values(root: Path | None) -> frozenset[str]:
    """Return every spelling of the secrets in our variables, the user's logins and the checkout."""
    paths = [Path(place) for place in places.readable_logins(os.environ)]
    if root:
        paths += env_files(root)
        paths += copies(root)
        paths += [root / name for name in _ALSO_READABLE]
    found = secret_files.in_environment().union(*map(secret_files.in_file, paths))

    known = _seen.setdefault(root, set())
    for secret in found:
        known.update(secret_values.spellings(secret))
    return frozenset(known)


@lru_cache(maxsize=100)
def unpublished(root: Path, commit: str, candidates: frozenset[str]) -> frozenset[str]:
    """Return the candidates that no file of the commit holds. The rest are no secret any more."""
    return candidates - changes.already_in(Git(root), commit, candidates)


def env_files(root: Path) -> list[Path]:
    """Return the checkout's dotenv files, except for samples."""
    return _env_files(root, _cache_key(root))


def copies(root: Path) -> list[Path]:
    """Return the files that `.worktreeinclude` names, except for installed packages."""
    if not (root / INCLUDE_FILE).is_file():
        return []
    return _copies(root, _cache_key(root, root / INCLUDE_FILE))


def _cache_key(*paths: Path) -> tuple[int, ...]:
    """Return a key that changes when one of the paths does, and also at regular intervals.

    So a new file at the top of the checkout is seen at once, and a deeper one at the next search.
    """
    period = int(time.monotonic() / _SECONDS_BETWEEN_SEARCHES)
    changed_at = [path.stat().st_mtime_ns for path in paths if path.exists()]
    return (period, *changed_at)


@lru_cache(maxsize=8)
def _env_files(root: Path, _key: tuple[int, ...]) -> list[Path]:
    """Search the checkout for dotenv files that are not samples, once for each cache key."""
    dotenvs = (Path(entry) for entry in _files_below(root) if secret_files.is_dotenv(entry.name))
    return [path for path in dotenvs if os.path.isfile(path) and not _SAMPLE.search(path.name)]


@lru_cache(maxsize=8)
def _copies(root: Path, _key: tuple[int, ...]) -> list[Path]:
    """Search for the files that `.worktreeinclude` names, once for each cache key."""
    # With --directory, git does not go through a folder that is named whole.
    names = Git(root).paths(
        "ls-files", "--others", "--ignored", "--directory", f"--exclude-from={INCLUDE_FILE}"
    )
    found: list[Path] = []
    for name in names:
        if any(part in _DEPENDENCIES for part in name.split("/")):
            continue
        if name.endswith("/"):
            found += map(Path, islice(_files_below(root / name), _MAX_COPIES_IN_FOLDER))
        else:
            found.append(root / name)
    return found


def _files_below(top: Path) -> Iterator[os.DirEntry[str]]:
    """Yield the files below a folder, nearest first, until the search's limits are reached."""
    folders = deque([(str(top), 0)])
    for _ in range(_MAX_FOLDERS):
        if not folders:
            return
        folder, depth = folders.popleft()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue

        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif depth < _MAX_DEPTH and entry.name not in _DEPENDENCIES:
                folders.append((entry.path, depth + 1))
