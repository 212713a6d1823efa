"""Checks of a monorepo's subfolders. Every check starts at the root, so a subfolder's begins with `cd`."""

import posixpath
import re
import shlex
from collections.abc import Iterable

from agent_queue.core.toolchains.detect import detect, project_folder
from agent_queue.core.toolchains.recipe import Tree

_LEADING_CD = re.compile(r"cd ('[^']+'|[\w@%+=:,./-]+) && (.*)", re.DOTALL)


def in_folder(folder: str, command: str) -> str:
    if not folder:
        return command
    return f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command}"


def split(check: str) -> tuple[str, str]:
    """The folder that a check is for, and the command that runs there."""
    found = _LEADING_CD.fullmatch(check)
    if found is None or re.search(r"(?:^|[;&\n])\s*cd\s", found[2]):
        return "", check
    folder = posixpath.normpath(found[1].strip("'"))
    is_inside = not folder.startswith("/") and folder.split("/")[0] not in (".", "..")
    return (folder, found[2]) if is_inside else ("", check)


def guess(tree: Tree, folder: str) -> str | None:
    """For work in this folder: the check of the project that it is in."""
    project = project_folder(tree, folder)
    check = detect(tree, project).check
    return in_folder(project, check) if check else None


def as_typed(tree: Tree, folder: str, command: str) -> str:
    """A check that was typed in a subfolder runs there if it names a file there, and else in the project around it."""
    words = re.findall(r"[\w./-]+", command)
    names_file_there = any(posixpath.normpath(posixpath.join(folder, word)) in tree.blobs for word in words)
    return in_folder(folder if names_file_there else project_folder(tree, folder), command)


def of_other_projects(tree: Tree, check: str, changed: Iterable[str]) -> list[str]:
    """A subfolder's check says nothing about changes outside it, so the projects that they are in are checked too."""
    own, _ = split(check)
    outside = {posixpath.dirname(path) for path in changed if own and not path.startswith(f"{own}/")}
    projects = {project_folder(tree, folder) for folder in outside}
    return [other for project in sorted(projects) if (other := guess(tree, project))]


def for_agent(check: str | None, list_folder: str) -> str:
    """Where an agent starts: in the check's folder, if its task comes from a list there."""
    folder, _ = split(check or "")
    return folder if f"{list_folder}/".startswith(f"{folder}/") else ""
