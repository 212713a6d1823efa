"""Recognises the plain commands that make the files and folders that a check needs."""

import re
import shlex

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import hazards
from agent_queue.core.workflows.expressions import is_known
from agent_queue.core.workflows.shell import operands


def repeatable(words: list[str], folder: Folder) -> str | None:
    """Return a `mkdir`, `touch` or `cp` in a form that can be run again and again.

    Return None for any other command, and for one that does more than make untracked files.
    """
    paths = operands(words[1:])
    if words[0] not in ("mkdir", "touch", "cp") or not paths or hazards.of_command(words, folder):
        return None
    if not all(re.fullmatch(r"[\w./][\w./-]*", path) and is_known(path) for path in paths):
        return None
    if words[0] == "mkdir":
        return shlex.join(["mkdir", "-p", *paths])
    if words[0] == "touch" and not folder.has(*paths):
        return shlex.join(["touch", *paths])
    if words[0] == "cp" and len(paths) == 2:
        source, copy = paths
        if folder.has(source) and not folder.at(copy).files:
            return f"[ -e {copy} ] || cp {source} {copy}"
    return None
