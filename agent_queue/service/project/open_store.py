"""Opening a project's store: its own file, or its place in a database that other clones share."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from agent_queue.core.errors import QueueError
from agent_queue.core.shared import queue_identity
from agent_queue.core.shared.queue_identity import Member, Origin
from agent_queue.service.project.configuration import Configuration
from agent_queue.service.project.identity import Identity
from agent_queue.store.base import Store
from agent_queue.store.json_store import JsonStore
from agent_queue.system import environment, files
from agent_queue.system.locks import locked
from agent_queue.system.time_limits import limits

if TYPE_CHECKING:
    from agent_queue.git.remote import Remote
    from agent_queue.git.repository import Repository

# This is a function, since git is needed only when a clone first joins a database.
GitParts = Callable[[], "tuple[Repository, Remote | None]"]

RECORD = "databases.json"  # the queue that this clone has joined in each
_MIN_SILENCE_SECONDS = 5
_MAX_SILENCE_SECONDS = 30


def open_store(identity: Identity, config: Configuration, git: GitParts) -> Store:
    """Return the database that the settings name, or else the queue's own file."""
    joined = files.read_record(identity.folder / RECORD, dict[str, Member]) or {}
    if config.database_url:
        return _in_database(identity, config, git, joined)

    if joined and not config.chosen_store:
        # A shell that lacks the variable must not hand the tasks out a second time.
        message = f"This clone's queue is in {list(joined)[-1]}, but no store is set here."
        hint = "set AGENT_QUEUE_STORE to that database's URL, or to `local` to work from a file"
        return JsonStore(identity.folder, QueueError("no_store", message, hint))
    return JsonStore(identity.folder)


def password_variables(config: Configuration) -> set[str]:
    """Return the variables that hold the password of the store's database."""
    if not config.database_url:
        return set()
    from agent_queue.store.postgres.address import Address

    return environment.carrying(Address(config.database_url).password_spellings)


def leave_databases(identity: Identity) -> None:
    """Forget the databases that this clone has joined, so that it works from its own file."""
    (identity.folder / RECORD).unlink(missing_ok=True)


def _in_database(
    identity: Identity, config: Configuration, git: GitParts, joined: dict[str, Member]
) -> Store:
    """Return this clone's queue in the database, and join one if this is its first visit."""
    try:
        from agent_queue.store.postgres import address, link, store
    except ImportError as error:
        message = "A PostgreSQL store needs psycopg, which is not installed."
        hint = "install it again with the extra: pip install '.[postgres]'"
        raise QueueError("no_driver", message, hint) from error

    def patience() -> float:
        if limits.is_ending:
            return 0
        return config.settings.store_timeout

    place = address.Address(str(config.database_url))
    silence = min(max(config.settings.lease, _MIN_SILENCE_SECONDS), _MAX_SILENCE_SECONDS)
    server = link.Server(place, patience, silence)

    member = joined.get(place.shown)
    if member is None:
        choose = partial(_choose_queue, identity, _origin(identity, git))
        has_folder = identity.folder.is_dir()  # A dry run has none, and leaves no trace.
        member = store.join(server, choose, enrol=has_folder)
        if has_folder:
            memberships = joined | {place.shown: member}
            with locked(identity.folder / "databases.lock"):
                files.write_record(identity.folder / RECORD, memberships, durable=True)
    return store.PostgresStore(server, member)


def _choose_queue(
    identity: Identity, origin: Origin | None, queues: dict[str, Origin | None]
) -> Member:
    """Choose which of a database's queues to join: the named one, or else this repository's."""
    if identity.was_named or origin is None:
        return Member(identity.name, origin)
    name = queue_identity.queue_name(identity.require_main().top.name, origin, queues)
    return Member(name, origin)


def _origin(identity: Identity, git: GitParts) -> Origin | None:
    """Return the remote and the first commit, by which clones of a repository know each other.

    A queue with a name of its own has no origin, since clones find it only by that name.
    """
    if not identity.main:
        return None
    if identity.was_named and identity.name != identity.main.top.name:
        return None

    repository, remote = git()
    remote_path = queue_identity.remote_path(remote.location()) if remote else ""
    return Origin(remote_path, repository.first_commit())
