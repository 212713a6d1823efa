"""Files that must not be published, for their size or for where they lead."""

import posixpath
import re

from agent_queue.core.gate.findings import Finding

MAX_BYTES = 5 * 1024 * 1024


def large_file(path: str, size_before: int, size: int) -> list[Finding]:
    """A file that was over the limit already is one that somebody has accepted."""
    if size_before <= MAX_BYTES < size:
        return [
            Finding("large_file", path, f"{path} is {size / 2**20:.1f} MB, over the limit of 5 MB")
        ]
    return []


def link(path: str, target: str) -> list[Finding]:
    first = posixpath.normpath(posixpath.join(posixpath.dirname(path), target)).split("/")[0]
    if first in ("", "..", ".git") or re.match(r"[A-Za-z]:[\\/]", target):
        return [Finding("link", path, f"{path} is a link that leads out of the repository")]
    return []
