"""Which of a database's queues a clone belongs to.

Clones differ in their folders, and in how they spell the remote.
"""

import re
from collections.abc import Mapping

from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import Record


class Origin(Record, frozen=True):
    """An origin identifies a repository in a way that all of its clones agree on."""

    path: str  # of the remote, on its server; empty without one
    root: str | None = None  # the first commit, which a shallow clone does not know


class Member(Record, frozen=True):
    """This names the queue that a clone joins, with the repository that it is for."""

    name: str
    origin: Origin | None = None


def remote_path(url: str) -> str:
    """Return the repository's path in a remote's URL, in lower case and without `.git`.

    The scheme, the user and the host are dropped, since they differ between SSH, HTTPS and the
    server's own disk.
    """
    path = re.sub(r"^(\w[\w+.-]*://[^/]*|[^/]*:)(~?/)?", "", url)
    return re.sub(r"(/?\.git)?/*$", "", path).strip("/").lower()


def _is_same(ours: Origin, theirs: Origin) -> bool:
    """Return whether both are one repository, by their remotes' paths and their first commits."""
    if not ours.path or not theirs.path:
        return ours.root is not None and ours.root == theirs.root
    short, long = sorted((ours.path, theirs.path), key=len)
    return f"/{long}".endswith(f"/{short}") and _may_share_history(ours, theirs)


def _may_share_history(ours: Origin, theirs: Origin) -> bool:
    """Return whether the first commits are the same, or one of them is unknown."""
    return ours.root == theirs.root or None in (ours.root, theirs.root)


def queue_name(folder_name: str, ours: Origin, queues: Mapping[str, Origin | None]) -> str:
    """Return the name of this repository's queue, or an unused name if it has none yet.

    It raises `ambiguous_queue` if an existing queue may or may not be this repository's.
    """
    # A queue that is named like the folder is tried first.
    for name in sorted(queues, key=lambda name: name != folder_name):
        theirs = queues[name]
        if theirs and _is_same(ours, theirs):
            return name

    for name, theirs in queues.items():
        # A fork, the same remote by another path, or a shallow clone that might be either.
        if theirs and ours.path and _may_share_history(ours, theirs):
            message = (
                f"The queue {name} may share this clone's history, "
                f"but is for {theirs.path}, not {ours.path}."
            )
            hint = f"set AGENT_QUEUE_PROJECT: {name} to join it, or a new name"
            raise QueueError("ambiguous_queue", message, hint)

    name = folder_name
    number = 1
    while queues.get(name) is not None:
        number += 1
        name = f"{folder_name}-{number}"
    return name
