"""How a task list is named in the queue, and found on disk."""

from pathlib import Path

from agent_queue.git import discovery
from agent_queue.service.project.context import Project


def name_of(project: Project, path: Path) -> str:
    """Relative to the repository where it is inside, so that every worktree and machine means the same file."""
    real = path.resolve()
    checkout = discovery.find_checkout(real.parent)
    if not checkout or not project.main or checkout.common_dir != project.main.common_dir:
        return str(real)
    relative = real.relative_to(checkout.top)
    return relative.as_posix() if (project.root / relative).exists() else str(real)


def path_of(project: Project, name: str) -> Path:
    return project.root / name if project.main else Path(name)
