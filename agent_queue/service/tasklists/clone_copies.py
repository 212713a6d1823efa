"""What a shared queue has heard of this clone's copy of a task file.

Each clone has its own copy, which may be behind. So only what has changed in that copy is news.
"""

from pathlib import Path

from agent_queue.core.model.landing import Route
from agent_queue.core.model.source import TaskFile
from agent_queue.core.text import digest
from agent_queue.git.repository import Repository
from agent_queue.service.project.context import Project
from agent_queue.store.base import Store
from agent_queue.system import files
from agent_queue.system.locks import locked


def _path(queue_folder: Path, store: Store, name: str) -> Path:
    """Return the file that holds the text of a list as it was last synced with this store."""
    return queue_folder / "lists" / f"{digest(store.location, name)}.json"


def last_synced(queue_folder: Path, store: Store, name: str) -> str | None:
    """Return the list's text as this clone last synced it, or None if it never has."""
    return files.read_record(_path(queue_folder, store, name), str)


def remember(queue_folder: Path, store: Store, name: str, text: str) -> None:
    """Record the text of a list that this clone has just synced."""
    path = _path(queue_folder, store, name)
    with locked(files.private_folder(path.parent) / ".lock"):
        files.write_record(path, text, durable=True)


def baseline(project: Project, name: str, known: TaskFile) -> str:
    """Return the text that the queue has heard of our copy of a list.

    That is our last sync, or else the version that we share with the clone that synced it last.
    """
    text = last_synced(project.folder, project.store, name)
    if text is not None:
        return text
    if not project.main:
        return ""

    # This fetches the other clone's commit, unless our clone is shallow.
    project.repository.tip(project.destination)
    if not known.commit:
        return ""

    git = project.repository.git
    common = git.attempt("merge-base", "HEAD", known.commit).out
    if not common:
        return ""
    return git.attempt("cat-file", "--filters", f"{common}:{name}").raw.decode(errors="replace")


def published_commit(repository: Repository, route: Route) -> str | None:
    """Return the newest commit of our checkout that other clones can have too."""
    tip = repository.last_known_tip(route)
    if not tip:
        return None
    return repository.git.attempt("merge-base", "HEAD", tip).out or None
