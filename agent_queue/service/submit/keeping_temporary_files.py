"""Taking an agent's backups and scratch files out of its work, without losing them."""

import shutil

from agent_queue.core.gate import discovery, records, temporary_files
from agent_queue.core.model.task import Task
from agent_queue.core.text import listing, printable
from agent_queue.git import trees
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project


def set_aside(project: Project, tree: Worktree, task: Task, base: str) -> None:
    """Move them to the queue's folder."""
    untracked = tree.git.paths("ls-files", "--others", "--exclude-standard")
    added = tree.git.paths("diff-index", "--cached", "--name-only", "--diff-filter=A", base, "--")
    suspects = [
        path
        for path in (*untracked, *added)
        if temporary_files.may_be(path) and (tree.path / path).is_file()
    ]
    if not suspects:
        return
    wording = "\n".join([task.title, task.description, *task.files, *task.notes])
    changed = [*untracked, *tree.git.paths("diff-index", "--name-only", base, "--")]
    moved = [path for path in changed if not (tree.path / path).exists()]
    tests = [
        tree.path / path
        for path in changed
        if discovery.is_test_file(path) and (tree.path / path).is_file()
    ]
    meant = "\n".join([*moved, *(path.read_text(errors="replace") for path in tests)])
    found = temporary_files.among(suspects, trees.entries_of(project.root, base), wording, meant)
    kept = project.folder / "kept" / f"{task.id}-{task.attempts + 1}"
    for path in found:
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(tree.path / path, kept / path)
    if found:
        note = f"{listing(map(printable, found))} was left out of the commit, and is kept in {kept}"
        project.store.update(lambda queue: records.note_set_aside(queue, task.id, note))
        project.notify(f"Task {task.id}: {note}.")
