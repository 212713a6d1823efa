"""Merging two trees in git's object store. A worktree that reads as dirty, as some always do, cannot stop it."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from agent_queue.git import objects
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry

# (path, base, ours, theirs) -> the merged text, or None if it really conflicts
MergeText = Callable[[str, str, str, str], str | None]


class Resolver(NamedTuple):
    """Settles conflicts in some files that git cannot."""

    paths: Collection[str]
    merge: MergeText
    takes_too: Callable[[str], bool] = lambda _: False


class Merged(NamedTuple):
    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...] | None = None  # empty for a conflict that is in no one file


def apply(git: Git, onto: str, since: str, commit: str, resolver: Resolver) -> Merged:
    """Make on `onto` the changes from `since` to `commit`."""
    # Before git 2.40, merge-tree cannot be told its base. A stand-in for `onto` that descends from it does that.
    stand_in = objects.write_commit(git, f"{onto}^{{tree}}", [since], "A base for merging")
    return merge(git, stand_in, commit, resolver)


def merge(git: Git, ours: str, theirs: str, resolver: Resolver) -> Merged:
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
        is_ours = path in resolver.paths or (
            resolver.takes_too(path) and _is_merged_as_text(git, path)
        )
        if is_ours and (entry := _resolve(git, path, versions, resolver.merge)):
            resolved[path] = entry
    if resolved:
        tree = objects.changed_tree(git, tree, resolved)
    remaining = tuple(path for path in stages if path not in resolved)
    return Merged(tree, None if resolved and not remaining else remaining)


def _is_merged_as_text(git: Git, path: str) -> bool:
    """The project may have forbidden that, or have a driver whose word is final."""
    return git.paths("check-attr", "merge", "--", path)[-1] in ("unspecified", "set", "text")


def _resolve(git: Git, path: str, versions: list[Entry], merge_text: MergeText) -> Entry | None:
    if len(versions) != 3 or not all(version.is_file for version in versions):
        return None
    base, ours, theirs = (objects.read_text(git, path, version.blob) for version in versions)
    content = merge_text(path, base.content, ours.content, theirs.content)
    if content is None:
        return None
    return Entry(versions[1].mode, objects.write_text(git, path, ours._replace(content=content)))
