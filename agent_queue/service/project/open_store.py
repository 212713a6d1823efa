"""Opening a project's store: its own file, or its place in a database that other clones share."""

from collections.abc import Callable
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

GitParts = Callable[
    [], "tuple[Repository, Remote | None]"
]  # needed only when a clone first joins a database

RECORD = "databases.json"  # the queue that this clone has joined in each
SILENCE_SECONDS = (5, 30)


def open_store(identity: Identity, config: Configuration, git: GitParts) -> Store:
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
    (identity.folder / RECORD).unlink(missing_ok=True)


def _in_database(
    identity: Identity, config: Configuration, git: GitParts, joined: dict[str, Member]
) -> Store:
    try:
        from agent_queue.store.postgres import address, link, store
    except ImportError as error:
        hint = "install it again with the extra: pip install '.[postgres]'"
        raise QueueError(
            "no_driver", "A PostgreSQL store needs psycopg, which is not installed.", hint
        ) from error

    place = address.Address(str(config.database_url))
    shortest, longest = SILENCE_SECONDS
    silence = min(max(config.settings.lease, shortest), longest)
    server = link.Server(
        place, lambda: 0 if limits.is_ending else config.settings.store_timeout, silence
    )
    if (member := joined.get(place.shown)) is None:
        origin, is_real = _origin(identity, git), identity.folder.is_dir()

        def choose(queues: dict[str, Origin | None]) -> Member:
            if identity.was_named or origin is None:
                return Member(identity.name, origin)
            return Member(
                queue_identity.queue_name(identity.require_main().top.name, origin, queues), origin
            )

        member = store.join(server, choose, enrol=is_real)
        if is_real:
            with locked(identity.folder / "databases.lock"):
                files.write_record(
                    identity.folder / RECORD, joined | {place.shown: member}, durable=True
                )
    return store.PostgresStore(server, member)


def _origin(identity: Identity, git: GitParts) -> Origin | None:
    """None for a queue with a name of its own, which clones find only by that."""
    if not identity.main or (
        identity.was_named and identity.name != identity.require_main().top.name
    ):
        return None
    repository, remote = git()
    return Origin(
        queue_identity.remote_path(remote.location()) if remote else "", repository.first_commit()
    )
