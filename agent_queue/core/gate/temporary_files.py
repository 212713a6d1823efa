"""This module recognises the backups and scratch files that an agent leaves behind."""

import posixpath
import re
from collections.abc import Collection, Iterable

from agent_queue.core.gate import discovery

_TEMPORARY = re.compile(
    r"\.(bak|backup|orig|rej|sw[po]|tmp|log|pyc)$|~$|(^|/)(nohup\.out|\.DS_Store)$"
    r"|(^|/)\.(pytest|mypy|ruff)_cache/"
)
_NEVER_DATA = re.compile(r"\.(bak|orig|rej|sw[po]|pyc)$|~$")


def may_be(path: str) -> bool:
    """Return whether the path is named like a backup, a log or a cache."""
    return bool(_TEMPORARY.search(path))


def among(added: Iterable[str], tracked: Collection[str], wording: str, meant: str) -> list[str]:
    """Return those of the added files that are temporary, and were not meant to land.

    A file is meant if the task names it, if the tests may read it, or if its folder has others of
    its kind. `meant` is the text of the tests that came with the work, and the names of the files
    that it has moved.
    """
    tracked_kinds = {_kind_in_folder(path) for path in tracked if may_be(path)}
    mentions = f"{wording}\n{meant}"
    found = []
    for path in filter(may_be, added):
        if posixpath.basename(path) in mentions or _kind_in_folder(path) in tracked_kinds:
            continue
        if _NEVER_DATA.search(path) or not discovery.belongs_to_tests(path):
            found.append(path)
    return found


def _kind_in_folder(path: str) -> tuple[str, str]:
    """Return the file's folder and its extension."""
    return posixpath.dirname(path), path.rpartition(".")[2]
