"""This module finds files that must not be published, for their size or for where they lead."""

import posixpath
import re

from agent_queue.core.gate.findings import Finding

MAX_BYTES = 5 * 1024 * 1024
_WINDOWS_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


def large_file(path: str, size_before: int, size: int) -> list[Finding]:
    """Return a finding if the file grows past the size limit.

    A file that was over the limit already is one that somebody has accepted.
    """
    if size_before <= MAX_BYTES < size:
        text = f"{path} is {size / 2**20:.1f} MB, over the limit of 5 MB"
        return [Finding("large_file", path, text)]
    return []


def link(path: str, target: str) -> list[Finding]:
    """Return a finding if a symbolic link leads out of the repository, or into `.git`."""
    resolved = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    first_part = resolved.split("/")[0]
    if first_part in ("", "..", ".git") or _WINDOWS_DRIVE.match(target):
        return [Finding("link", path, f"{path} is a link that leads out of the repository")]
    return []
