"""Where in a monorepo a typed check runs, and where an agent starts."""

import posixpath
import re

from agent_queue.core.model.check import Check, in_folder
from agent_queue.core.toolchains.detect import project_folder
from agent_queue.core.toolchains.recipe import Tree


def as_typed(tree: Tree, folder: str, command: str) -> str:
    """A check that was typed in a subfolder runs there if it names a file there, and else in the project around it."""
    words = re.findall(r"[\w./-]+", command)
    names_file_there = any(
        posixpath.normpath(posixpath.join(folder, word)) in tree.blobs for word in words
    )
    return in_folder(folder if names_file_there else project_folder(tree, folder), command)


def for_agent(check: Check | None, list_folder: str) -> str:
    """Where an agent starts: in the check's folder, if its task comes from a list there."""
    folder = check.folder if check else ""
    return folder if f"{list_folder}/".startswith(f"{folder}/") else ""
