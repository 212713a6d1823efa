"""Merges the manifests and the lock files that both sides of a merge have changed."""

import logging
import posixpath
from functools import partial
from typing import NamedTuple

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.conflicts import lock_files, manifests
from agent_queue.core.conflicts.declarations import is_manifest
from agent_queue.core.conflicts.lock_files import is_lock_file
from agent_queue.core.model.landing import Route
from agent_queue.git import objects, three_way
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.git.three_way import Merged, MergeText, Sides
from agent_queue.service.merging import locking
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


class _File(NamedTuple):
    """A file that the two sides have changed in different ways."""

    path: str
    base: str
    ours: objects.Text
    theirs: str
    our_entry: Entry

    def entry_with(self, git: Git, content: str) -> Entry:
        """Store this content as our side stores the file."""
        blob = objects.write_text(git, self.path, self.ours._replace(content=content))
        return Entry(self.our_entry.mode, blob)


class DependencyMerge(NamedTuple):
    """Revises git's merge, which can be wrong in these files even when it has no conflict."""

    project: Project
    route: Route
    merge_lines: MergeText
    is_for_agent: bool = False
    cancelled: IsCancelled = never

    def revise(self, git: Git, sides: Sides, merged: Merged) -> Merged:
        """Return the merge with its manifests merged by key, and its lock files made again."""
        files = _changed_by_both(git, sides)
        for file in files:
            if is_manifest(file.path) and three_way.merge_attribute(git, file.path) == "text":
                merged = self._with_manifest(git, merged, file)

        locks = [file for file in files if is_lock_file(file.path)]
        others = tuple(path for path in merged.conflicts or () if not is_lock_file(path))
        if others and not self.is_for_agent:
            return Merged(merged.tree, others)  # It cannot land, so no tool need run yet.
        for file in locks:
            merged = self._with_lock_file(git, sides, merged, file)
        return merged

    def _with_manifest(self, git: Git, merged: Merged, file: _File) -> Merged:
        merge_lines = partial(self.merge_lines, file.path)
        text, conflict = manifests.merge(
            file.path, file.base, file.ours.content, file.theirs, merge_lines
        )
        if text is not None:
            merged = _with_entry(git, merged, file.path, file.entry_with(git, text))
        if conflict:
            log.info("%s conflicts, since %s", file.path, conflict)
            return _with_conflict(merged, file.path)
        return merged

    def _with_lock_file(self, git: Git, sides: Sides, merged: Merged, file: _File) -> Merged:
        """Return the merge with this lock file made again.

        If that fails, one that conflicts is left as the target has it, without markers.
        """
        has_conflict = file.path in (merged.conflicts or ())
        has_driver = three_way.merge_attribute(git, file.path) not in ("text", "binary")
        if has_driver and not has_conflict:
            return merged

        try:
            text = self._locked(git, sides, merged, file)
        except locking.NotLocked as error:
            log.info("%s was not made again, since %s", file.path, str(error))
            if not has_conflict:
                return merged  # The check will say whether git's merge is good enough.
            return _with_conflict(_with_entry(git, merged, file.path, file.our_entry), file.path)
        log.info("%s was made again, since both sides changed it", file.path)
        return _with_entry(git, merged, file.path, file.entry_with(git, text))

    def _locked(self, git: Git, sides: Sides, merged: Merged, file: _File) -> str:
        """Return what the project's tool makes of the lock file, or raise NotLocked."""
        ours = file.ours.content
        tool = lock_files.tool_for(file.path, ours)
        folder = posixpath.dirname(file.path)
        beside = [posixpath.join(folder, name) for name in (tool.manifest, *lock_files.SETTINGS)]
        for path in merged.conflicts or ():
            is_below = path.startswith(posixpath.join(folder, ""))
            if path in beside or (is_below and posixpath.basename(path) == tool.manifest):
                raise locking.NotLocked(f"{path} conflicts")

        found = objects.entries(git, merged.tree, beside)
        if beside[0] not in found:  # The tool would look for a project in the folders above.
            raise locking.NotLocked(f"there is no {beside[0]}")

        commits = []
        for text in lock_files.starting_points(file.path, file.base, ours, file.theirs):
            tree = objects.changed_tree(git, merged.tree, {file.path: file.entry_with(git, text)})
            commits.append(objects.write_commit(git, tree, [sides.ours], "Dependencies to lock"))
        made = locking.run(self.project, self.route, commits, file.path, tool, self.cancelled)

        known = [objects.read_text(git, path, entry.blob).content for path, entry in found.items()]
        if lock_files.has_new_address(made, [ours, file.theirs, *known]):
            raise locking.NotLocked("its tool wrote an address that the project does not have")
        return made


def _changed_by_both(git: Git, sides: Sides) -> list[_File]:
    """Return the manifests and lock files that both sides have changed, and still have."""
    changed = git.paths("diff-tree", "-r", "--name-only", "--no-renames", sides.base, sides.theirs)
    paths = [path for path in changed if is_manifest(path) or is_lock_file(path)]
    base, ours, theirs = (objects.entries(git, commit, paths) for commit in sides)

    files = []
    for path in paths:
        old, first, second = base.get(path), ours.get(path), theirs.get(path)
        if not (first and second and first.is_file and second.is_file) or first in (old, second):
            continue
        old_text = ""
        if old and old.is_file:
            old_text = objects.read_text(git, path, old.blob).content
        elif is_manifest(path):
            continue  # Two new projects in one folder are more than a matter of dependencies.
        our_text = objects.read_text(git, path, first.blob)
        their_text = objects.read_text(git, path, second.blob).content
        files.append(_File(path, old_text, our_text, their_text, first))
    return files


def _with_entry(git: Git, merged: Merged, path: str, entry: Entry) -> Merged:
    """Return the merge with this file settled."""
    tree = objects.changed_tree(git, merged.tree, {path: entry})
    if not merged.conflicts:
        return Merged(tree, merged.conflicts)
    return Merged(tree, tuple(other for other in merged.conflicts if other != path) or None)


def _with_conflict(merged: Merged, path: str) -> Merged:
    return Merged(merged.tree, tuple(sorted({*(merged.conflicts or ()), path})))
