"""Merging two trees in git's object store.

A worktree that reads as dirty, as some always do, cannot stop such a merge.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from agent_queue.git import objects
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry

# (path, base, ours, theirs) -> the merged text, or None if it really conflicts
MergeText = Callable[[str, str, str, str], str | None]


class Merged(NamedTuple):
    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...] | None = None  # empty for a conflict that is in no one file


class Sides(NamedTuple):
    """The three commits of a merge."""

    base: str
    ours: str
    theirs: str


class Resolver(NamedTuple):
    """Settles conflicts that git cannot, in `paths` and the files that `takes_too` accepts.

    `revise` then sees the whole merge, even one in which git found no conflict.
    """

    paths: Collection[str]
    merge: MergeText
    takes_too: Callable[[str], bool] = lambda _: False
    revise: Callable[[Git, Sides, Merged], Merged] | None = None


def apply(git: Git, onto: str, since: str, commit: str, resolver: Resolver) -> Merged:
    """Make on `onto` the changes from `since` to `commit`."""
    # Before git 2.40, merge-tree cannot be told its base. So we merge a stand-in for `onto`, whose
    # parent is that base.
    stand_in = objects.write_commit(git, f"{onto}^{{tree}}", [since], "A base for merging")
    return merge(git, stand_in, commit, resolver, since)


def merge(git: Git, ours: str, theirs: str, resolver: Resolver, base: str | None = None) -> Merged:
    """Merge two commits into a tree, and let the resolver settle the conflicts that it can."""
    merged = _merge_files(git, ours, theirs, resolver)
    if resolver.revise is None:
        return merged
    base = base or git("merge-base", ours, theirs)
    return resolver.revise(git, Sides(base, ours, theirs), merged)


def merge_attribute(git: Git, path: str) -> str:
    """Return "text" if git merges the file by lines, "binary" if it must not, or its driver."""
    value = git.paths("check-attr", "merge", "--", path)[-1]
    if value in ("unspecified", "set"):
        return "text"
    if value == "unset":
        return "binary"
    return value


def _merge_files(git: Git, ours: str, theirs: str, resolver: Resolver) -> Merged:
    """Merge two commits, and offer the resolver each file that conflicts."""
    result = git.attempt("merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs)
    tree, *lines = result.out.split("\0")
    if not tree or result.code > 1:
        raise result.failure("git_failed", "git could not apply the branch")
    if result.ok:
        return Merged(tree)

    stages: dict[str, list[Entry]] = defaultdict(list)
    for line in filter(None, lines):
        details, _, path = line.partition("\t")
        mode, blob, _ = details.split()
        stages[path].append(Entry(mode, blob))

    resolved = {}
    for path, versions in stages.items():
        if _may_resolve(git, path, resolver):
            entry = _resolve(git, path, versions, resolver.merge)
            if entry:
                resolved[path] = entry

    remaining = tuple(path for path in stages if path not in resolved)
    if not resolved:
        return Merged(tree, remaining)
    return Merged(objects.changed_tree(git, tree, resolved), remaining or None)


def _may_resolve(git: Git, path: str, resolver: Resolver) -> bool:
    """Return whether a conflict in this file is the resolver's to settle."""
    if path in resolver.paths:
        return True
    if not resolver.takes_too(path):
        return False
    # The project may have forbidden merging it as text, or have a driver whose word is final.
    return merge_attribute(git, path) == "text"


def _resolve(git: Git, path: str, versions: list[Entry], merge_text: MergeText) -> Entry | None:
    """Merge the base, our and their version of a file as text. Return None if that fails."""
    if len(versions) != 3 or not all(version.is_file for version in versions):
        return None
    base, ours, theirs = (objects.read_text(git, path, version.blob) for version in versions)
    content = merge_text(path, base.content, ours.content, theirs.content)
    if content is None:
        return None
    return Entry(versions[1].mode, objects.write_text(git, path, ours._replace(content=content)))
