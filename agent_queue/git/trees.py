"""A commit's files, as the core reads them."""

import shutil
from functools import cache, lru_cache, partial
from pathlib import Path

from agent_queue.core.toolchains.recipe import Tree
from agent_queue.git import objects
from agent_queue.git.command import Git
from agent_queue.system import interpreters


@lru_cache(maxsize=4)
def entries_of(top: Path, commit: str) -> dict[str, objects.Entry]:
    """Return the entry of each file of a commit. It is cached, so `commit` must be an id."""
    return objects.entries(Git(top), commit)


@lru_cache(maxsize=2000)
def _text(top: Path, blob: str) -> str:
    return Git(top).attempt("cat-file", "blob", blob).raw.decode(errors="replace")


def tree_of(top: Path, commit: str | None) -> Tree:
    """Return a commit's files for the core to read. Without a commit, there are none.

    `commit` is an id, not a name that may move.
    """
    blobs = {}
    if commit:
        blobs = {path: entry.blob for path, entry in entries_of(top, commit).items()}
    return Tree(
        blobs,
        lambda path: _text(top, blobs[path]),
        cache(lambda name: shutil.which(name) is not None),
        partial(interpreters.suiting, top),
    )
