"""In a shared queue each clone has its own copy of a task file, and may be behind. Only what changed in it is news."""

from pathlib import Path

from agent_queue.core.model.source import TaskFile
from agent_queue.core.text import digest
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.locks import locked


def _path(project: Project, name: str) -> Path:
    return project.folder / "lists" / f"{digest(project.store.location, name)}.json"


def last_synced(project: Project, name: str) -> str | None:
    return files.read_record(_path(project, name), str)


def remember(project: Project, name: str, text: str) -> None:
    with locked(project.subfolder("lists") / ".lock"):
        files.write_record(_path(project, name), text, durable=True)


def baseline(project: Project, name: str, known: TaskFile) -> str:
    """What the queue has heard of our copy: its last sync, or else the version that we share with the last syncer."""
    if (text := last_synced(project, name)) is not None:
        return text
    if not project.main:
        return ""
    git = project.repository.git
    project.repository.tip(project.destination)  # fetches that commit, unless this clone is shallow
    common = known.commit and git.attempt("merge-base", "HEAD", known.commit).out
    return (
        git.attempt("cat-file", "--filters", f"{common}:{name}").raw.decode(errors="replace")
        if common
        else ""
    )


def published_commit(project: Project) -> str | None:
    """The newest commit of our checkout that other clones can have too."""
    tip = project.repository.last_known_tip(project.destination)
    return tip and (project.repository.git.attempt("merge-base", "HEAD", tip).out or None)
