"""This module finds files that an agent has written, and that git would leave behind."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agent_queue.core.gate import ignored_files
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.task import Task
from agent_queue.git.marker import Marker, read_marker
from agent_queue.git.worktree import Worktree

MAX_LOOKED_AT = 20_000
_MAX_EXCLUDED = 500
_REFUSED_PREFIX = "ignored_file:"


def findings(tree: Worktree, task: Task, base: str, said: str | None) -> list[Finding]:
    """Return a finding for each ignored file that the agent seems to have meant to land.

    Such a file was written during the work, and either the task names it, or it is source code
    that the rest of the work or the agent's words (`said`) refer to.
    """
    marker = read_marker(tree.path) or Marker("")
    began_ns: float = marker.ready_at or 0
    if not began_ns and task.claim:
        began_ns = task.claim.started_at * 1e9

    def is_new(name: str) -> bool:
        path = tree.path / name
        return name not in marker.copied and path.is_file() and path.stat().st_mtime_ns > began_ns

    ignored = list(tree.ignored())
    # The runner carries ignored files from one attempt to the next by adding them. A worker's
    # `add -f` is its own.
    if task.is_runners and task.work.branch:
        ignored += _added_though_ignored(tree, base)

    folders = tuple(entry for entry in ignored if entry.endswith("/"))
    left_out = [
        name
        for name in (*task.files, *task.named_files)
        if (name in ignored or name.startswith(folders)) and is_new(name)
    ]
    everything = islice(_files_of(tree.path, ignored), MAX_LOOKED_AT)
    sources = [name for name in everything if ignored_files.could_be_source(name) and is_new(name)]
    if sources:
        left_out += _referred_to(tree, base, sources, said or "")
    left_out += refused_before(tree, task)

    found = [ignored_files.finding(name) for name in dict.fromkeys(left_out)]
    if marker.ignored and (exposed := tree.exposed()):
        found.append(ignored_files.no_longer_ignored(exposed))
    return found


def _referred_to(tree: Worktree, base: str, sources: list[str], said: str) -> list[str]:
    """Return those of the ignored source files that the rest of the work or the agent mentions."""
    excluded = [f":(exclude,literal){name}" for name in sources[:_MAX_EXCLUDED]]
    work = tree.git("diff-index", "--patch", "--unified=0", base, "--", ".", *excluded)
    return ignored_files.written_as_source(sources, tree.git.paths("ls-files"), f"{work}\n{said}")


def _files_of(top: Path, entries: list[str]) -> Iterator[str]:
    """Yield the files among git's ignored entries and in their folders, without build output."""
    for entry in entries:
        if not entry.endswith("/"):
            yield entry
        elif not any(map(ignored_files.is_output_folder, entry.split("/"))):
            for folder, subfolders, names in os.walk(top / entry):
                subfolders[:] = [
                    name for name in subfolders if not ignored_files.is_output_folder(name)
                ]
                yield from (Path(folder, name).relative_to(top).as_posix() for name in names)


def refused_before(tree: Worktree, task: Task) -> list[str]:
    """Return the files that the gate last refused for being ignored, if they still are."""
    keys = [key for key in task.gate.refused if key.startswith(_REFUSED_PREFIX)]
    return _still_ignored(tree, [key.removeprefix(_REFUSED_PREFIX) for key in keys])


def _added_though_ignored(tree: Worktree, base: str) -> list[str]:
    """Return the files that were added to the index since `base`, although git ignores them."""
    added = tree.git.paths("diff-index", "--cached", "--name-only", "--diff-filter=A", base, "--")
    return _still_ignored(tree, added)


def _still_ignored(tree: Worktree, names: list[str]) -> list[str]:
    """Return those of the files that exist and match an ignore rule, even if they are tracked."""
    stdin = os.fsencode("\0".join(name for name in names if (tree.path / name).is_file()))
    if not stdin:
        return []
    listed = tree.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin).out
    return list(filter(None, listed.split("\0")))


def keep_with_the_work(tree: Worktree, found: list[Finding]) -> None:
    """Add the ignored files in these findings to the index, so that they are not lost.

    The next attempt may get another slot, and a worktree goes when its work has landed.
    """
    if paths := [finding.path for finding in found if finding.path != ignored_files.RULES]:
        tree.git.on_paths(paths, "add", "--force")
