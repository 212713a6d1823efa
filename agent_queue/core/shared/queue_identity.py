"""Which of a database's queues a clone belongs to. Clones differ in their folders and in how they spell the remote."""

import re
from collections.abc import Mapping
from itertools import count

from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import Record


class Origin(Record, frozen=True):
    path: str  # of the remote, on its server; empty without one
    root: str | None = None  # the first commit, which a shallow clone does not know


class Member(Record, frozen=True):
    name: str
    origin: Origin | None = None


def remote_path(url: str) -> str:
    """Without the scheme, the user and the host, which differ between SSH, HTTPS and the server's own disk."""
    path = re.sub(r"^(\w[\w+.-]*://[^/]*|[^/]*:)(~?/)?", "", url)
    return re.sub(r"(/?\.git)?/*$", "", path).strip("/").lower()


def _is_same(ours: Origin, theirs: Origin) -> bool:
    if not ours.path or not theirs.path:
        return ours.root is not None and ours.root == theirs.root
    short, long = sorted((ours.path, theirs.path), key=len)
    return f"/{long}".endswith(f"/{short}") and (
        ours.root == theirs.root or None in (ours.root, theirs.root)
    )


def queue_name(folder_name: str, ours: Origin, queues: Mapping[str, Origin | None]) -> str:
    for name in sorted(queues, key=lambda name: name != folder_name):
        if (theirs := queues[name]) and _is_same(ours, theirs):
            return name
    for name, theirs in queues.items():
        # A fork, the same remote by another path, or a shallow clone that might be either.
        if theirs and ours.path and (theirs.root == ours.root or None in (ours.root, theirs.root)):
            message = f"The queue {name} may share this clone's history, but is for {theirs.path}, not {ours.path}."
            raise QueueError(
                "ambiguous_queue",
                message,
                f"set AGENT_QUEUE_PROJECT: {name} to join it, or a new name",
            )
    names = (folder_name if number == 1 else f"{folder_name}-{number}" for number in count(1))
    return next(name for name in names if queues.get(name) is None)
