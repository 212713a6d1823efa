"""Files that an agent has written, and that git would leave behind."""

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


def findings(tree: Worktree, task: Task, base: str, said: str | None) -> list[Finding]:
    marker = read_marker(tree.path) or Marker("")
    began = marker.ready_at or (task.claim.started_at * 1e9 if task.claim else 0)
    # The runner carries ignored files from one attempt to the next by adding them. A worker's `add -f` is its own.
    ignored = [
        *tree.ignored(),
        *(_added_though_ignored(tree, base) if task.is_runners and task.work.branch else ()),
    ]

    def is_new(name: str) -> bool:
        path = tree.path / name
        return name not in marker.copied and path.is_file() and path.stat().st_mtime_ns > began

    folders = tuple(entry for entry in ignored if entry.endswith("/"))
    named = [
        name
        for name in (*task.files, *task.named_files)
        if name in ignored or name.startswith(folders)
    ]
    left_out = list(filter(is_new, named))
    everything = islice(_files_of(tree.path, ignored), MAX_LOOKED_AT)
    if sources := [
        name for name in everything if ignored_files.could_be_source(name) and is_new(name)
    ]:
        work = tree.git(
            "diff-index",
            "--patch",
            "--unified=0",
            base,
            "--",
            ".",
            *(f":(exclude,literal){name}" for name in sources[:500]),
        )
        left_out += ignored_files.written_as_source(
            sources, tree.git.paths("ls-files"), f"{work}\n{said or ''}"
        )
    found = [
        ignored_files.finding(name)
        for name in dict.fromkeys([*left_out, *refused_before(tree, task)])
    ]
    if marker.ignored and (exposed := tree.exposed()):
        found.append(ignored_files.no_longer_ignored(exposed))
    return found


def _files_of(top: Path, entries: list[str]) -> Iterator[str]:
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
    """Those that were refused before, and that the rules still ignore."""
    refused = [
        key.removeprefix("ignored_file:")
        for key in task.gate.refused
        if key.startswith("ignored_file:")
    ]
    return _still_ignored(tree, refused)


def _added_though_ignored(tree: Worktree, base: str) -> list[str]:
    return _still_ignored(
        tree, tree.git.paths("diff-index", "--cached", "--name-only", "--diff-filter=A", base, "--")
    )


def _still_ignored(tree: Worktree, names: list[str]) -> list[str]:
    stdin = os.fsencode("\0".join(name for name in names if (tree.path / name).is_file()))
    listed = (
        tree.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin).out
        if stdin
        else ""
    )
    return list(filter(None, listed.split("\0")))


def keep_with_the_work(tree: Worktree, found: list[Finding]) -> None:
    """The next attempt may get another slot, and a worktree goes when its work has landed."""
    if paths := [finding.path for finding in found if finding.path != ignored_files.RULES]:
        tree.git.on_paths(paths, "add", "--force")
