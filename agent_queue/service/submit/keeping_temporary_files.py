"""This module takes an agent's backups and scratch files out of its work, and keeps them."""

import logging
import shutil
from pathlib import Path

from agent_queue.core.gate import discovery, records, temporary_files
from agent_queue.core.model.task import Task
from agent_queue.core.text import listing, printable
from agent_queue.git import trees
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


def set_aside(project: Project, tree: Worktree, task: Task, base: str) -> None:
    """Move the temporary files that the work has added to the queue's folder, and say so."""
    found = _find(project.root, tree, task, base)
    if not found:
        return
    kept = project.folder / "kept" / f"{task.id}-{task.attempts + 1}"
    for path in found:
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(tree.path / path, kept / path)

    names = listing(map(printable, found))
    log.info("Task %d's commit leaves out what looks like temporary files: %s", task.id, names)
    note = f"{names} was left out of the commit, and is kept in {kept}"
    project.store.update(lambda queue: records.note_set_aside(queue, task.id, note))
    project.notify(f"Task {task.id}: {note}.")


def _find(root: Path, tree: Worktree, task: Task, base: str) -> list[str]:
    """Return the new files that look temporary, and that neither the task nor its tests need."""
    untracked = tree.git.paths("ls-files", "--others", "--exclude-standard")
    added = tree.git.paths("diff-index", "--cached", "--name-only", "--diff-filter=A", base, "--")
    suspects = [
        path
        for path in (*untracked, *added)
        if temporary_files.may_be(path) and (tree.path / path).is_file()
    ]
    if not suspects:
        return []

    wording = "\n".join([task.title, task.description, *task.files, *task.notes])
    changed = [*untracked, *tree.git.paths("diff-index", "--name-only", base, "--")]
    moved = [path for path in changed if not (tree.path / path).exists()]
    test_texts = [
        (tree.path / path).read_text(errors="replace")
        for path in changed
        if discovery.is_test_file(path) and (tree.path / path).is_file()
    ]
    meant = "\n".join([*moved, *test_texts])
    return temporary_files.among(suspects, trees.entries_of(root, base), wording, meant)
