"""The plain commands that make the files and folders that a check needs."""

import re
import shlex

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import hazards
from agent_queue.core.workflows.expressions import is_known
from agent_queue.core.workflows.shell import operands


def repeatable(words: list[str], folder: Folder) -> str | None:
    """Return the form of a `mkdir`, `touch` or `cp` that can be repeated, if it only makes untracked files."""
    paths = operands(words[1:])
    if words[0] not in ("mkdir", "touch", "cp") or not paths or hazards.of_command(words, folder):
        return None
    if not all(re.fullmatch(r"[\w./][\w./-]*", path) and is_known(path) for path in paths):
        return None
    if words[0] == "mkdir":
        return shlex.join(["mkdir", "-p", *paths])
    if words[0] == "touch" and not folder.has(*paths):
        return shlex.join(["touch", *paths])
    if (
        words[0] == "cp"
        and len(paths) == 2
        and folder.has(paths[0])
        and not folder.at(paths[1]).files
    ):
        return f"[ -e {paths[1]} ] || cp {paths[0]} {paths[1]}"
    return None
