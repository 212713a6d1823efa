"""The backups and scratch files that an agent leaves behind."""

import posixpath
import re
from collections.abc import Collection, Iterable

from agent_queue.core.gate import discovery

_LITTER = re.compile(
    r"\.(bak|backup|orig|rej|sw[po]|tmp|log|pyc)$|~$|(^|/)(nohup\.out|\.DS_Store)$|(^|/)\.(pytest|mypy|ruff)_cache/"
)
_NEVER_DATA = re.compile(r"\.(bak|orig|rej|sw[po]|pyc)$|~$")


def may_be(path: str) -> bool:
    return bool(_LITTER.search(path))


def among(added: Iterable[str], tracked: Collection[str], wording: str, meant: str) -> list[str]:
    """A file is meant if the task names it, if the tests may read it, or if its folder has others of its kind.

    `meant` is the text of the tests that came with the work, and the names of the files that it has moved.
    """
    kinds = set(map(_kind_in_folder, filter(may_be, tracked)))
    return [
        path
        for path in filter(may_be, added)
        if posixpath.basename(path) not in f"{wording}\n{meant}"
        and _kind_in_folder(path) not in kinds
        if _NEVER_DATA.search(path) or not discovery.belongs_to_tests(path)
    ]


def _kind_in_folder(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), path.rpartition(".")[2]
