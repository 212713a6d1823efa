"""Opening a project's store: its own file, or its place in a database that other clones share."""

from typing import TYPE_CHECKING

from agent_queue.core.errors import QueueError
from agent_queue.core.shared import queue_identity
from agent_queue.core.shared.queue_identity import Member, Origin
from agent_queue.store.base import Store
from agent_queue.store.json_store import JsonStore
from agent_queue.system import environment, files
from agent_queue.system.locks import locked

if TYPE_CHECKING:
    from agent_queue.service.project.context import Project

RECORD = "databases.json"  # the queue that this clone has joined in each
SILENCE_SECONDS = (5, 30)


def open_store(project: "Project") -> Store:
    joined = files.read_record(project.folder / RECORD, dict[str, Member]) or {}
    if project.database_url:
        return _in_database(project, project.database_url, joined)
    if joined and not project.chosen_store:
        # A shell that lacks the variable must not hand the tasks out a second time.
        message = f"This clone's queue is in {list(joined)[-1]}, but no store is set here."
        hint = "set AGENT_QUEUE_STORE to that database's URL, or to `local` to work from a file"
        return JsonStore(project.folder, QueueError("no_store", message, hint))
    return JsonStore(project.folder)


def leave_databases(project: "Project") -> None:
    (project.folder / RECORD).unlink(missing_ok=True)


def _in_database(project: "Project", url: str, joined: dict[str, Member]) -> Store:
    try:
        from agent_queue.store.postgres import address, link, store
    except ImportError as error:
        hint = "install it again with the extra: pip install '.[postgres]'"
        raise QueueError("no_driver", "A PostgreSQL store needs psycopg, which is not installed.", hint) from error

    place = address.Address(url)
    environment.withhold(place.password_spellings)
    shortest, longest = SILENCE_SECONDS
    silence = min(max(project.settings.lease, shortest), longest)
    server = link.Server(place, lambda: project.settings.store_timeout, silence)
    if (member := joined.get(place.shown)) is None:
        origin, is_real = _origin(project), project.folder.is_dir()

        def choose(queues: dict[str, Origin | None]) -> Member:
            if project.was_named or origin is None:
                return Member(project.name, origin)
            return Member(queue_identity.queue_name(project.root.name, origin, queues), origin)

        member = store.join(server, choose, enrol=is_real)
        if is_real:
            with locked(project.folder / "databases.lock"):
                files.write_record(project.folder / RECORD, joined | {place.shown: member}, durable=True)
    return store.PostgresStore(server, member)


def _origin(project: "Project") -> Origin | None:
    """None for a queue with a name of its own, which clones find only by that."""
    if not project.main or (project.was_named and project.name != project.root.name):
        return None
    remote = project.remote
    return Origin(queue_identity.remote_path(remote.location()) if remote else "", project.repository.first_commit())
