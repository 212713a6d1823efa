"""A worktree for an agent that only reads, such as a planner or a reviewer."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from agent_queue.git import copied_files
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.system import processes
from agent_queue.system.locks import try_lock


@contextmanager
def opened(project: Project, role: str, commit: str) -> Iterator[tuple[Worktree, Path]]:
    """With the record for its agent's processes. It holds no work, so whatever a killed agent left is dropped."""
    names = (f"{role}-{number}" for number in count(1))
    name, lock = next((name, lock) for name in names if (lock := try_lock(project.worktrees.lock(name))))
    with lock:
        record = project.subfolder("plans") / f"{name}.job"
        processes.end_recorded(record)
        path = project.repository.ensure_worktree(project.worktrees.path(name), commit, Marker(project.name))
        try:
            Worktree(path).reset(commit)
            copied_files.copy_instructions(Worktree(path), project.root, "")
            yield Worktree(path), record
        finally:
            project.repository.remove_worktree(path)
