"""A worktree for an agent that only reads, such as a planner or a reviewer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent_queue.git import copied_files
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.project.context import Project
from agent_queue.system import processes


@contextmanager
def opened(project: Project, role: str, commit: str) -> Iterator[tuple[Worktree, Path]]:
    """Yield a fresh worktree at the commit, and the record for its agent's processes.

    It holds no work, so whatever a killed agent left is dropped.
    """
    name, lock = project.worktrees.take_free(role)
    with lock:
        record = project.subfolder("plans") / f"{name}.job"
        processes.end_recorded(record)
        path = project.repository.ensure_worktree(
            project.worktrees.path(name), commit, Marker(project.name)
        )
        try:
            tree = Worktree(path)
            tree.reset(commit)
            copied_files.copy_instructions(tree, project.root, "")
            yield tree, record
        finally:
            project.repository.remove_worktree(path)
