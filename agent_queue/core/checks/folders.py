"""Decides where in a monorepo a typed check runs, and where an agent starts."""

import posixpath
import re

from agent_queue.core.model.check import Check, in_folder
from agent_queue.core.toolchains.detect import project_folder
from agent_queue.core.toolchains.recipe import Tree


def as_typed(tree: Tree, folder: str, command: str) -> str:
    """Return a check that was typed in a subfolder, as a command to run from the root.

    It runs in that subfolder if it names a file there, and else in the project around it.
    """
    for word in re.findall(r"[\w./-]+", command):
        if posixpath.normpath(posixpath.join(folder, word)) in tree.blobs:
            return in_folder(folder, command)
    return in_folder(project_folder(tree, folder), command)


def for_agent(check: Check | None, list_folder: str) -> str:
    """Return where an agent starts: the check's folder if its task list is there, else the root."""
    if check and f"{list_folder}/".startswith(f"{check.folder}/"):
        return check.folder
    return ""
