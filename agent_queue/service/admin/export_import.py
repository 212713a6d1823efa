"""`export` and `import`: moving a whole queue, with its history, as one JSON file."""

import sys
from functools import partial
from pathlib import Path

import msgspec

from agent_queue.core import exports, upgrade
from agent_queue.core.errors import QueueError, newer_format
from agent_queue.core.exports import Export
from agent_queue.core.model.ledger import FORMAT, Version
from agent_queue.core.views import Json
from agent_queue.service.project import open_store
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.store.json_store import JsonStore
from agent_queue.system import files

MAX_BYTES = 1_000_000_000


def export(project: Project) -> Export:
    """Return the whole queue and its history."""
    return exports.of(project.store.read(), project.store.history())


def read(path: Path) -> Export:
    """Read an export from a file, or from standard input for `-`, and upgrade an older format."""
    text = _text_of(path).removeprefix("\ufeff")
    try:
        version = msgspec.json.decode(text, type=Version).format
        if version > FORMAT:
            raise newer_format(str(path), version, FORMAT)
        if version < FORMAT:
            upgraded = upgrade.whole(msgspec.json.decode(text)) | {"format": FORMAT}
            return msgspec.convert(upgraded, Export, str_keys=True)
        return msgspec.json.decode(text, type=Export)
    except (msgspec.DecodeError, RecursionError, *upgrade.MALFORMED) as error:
        message = f"{path} is not an export ({error})."
        raise QueueError("bad_export", message, "agent-queue export > FILE") from error


def _text_of(path: Path) -> str:
    """Return the text of the file, or of standard input if the path is `-`."""
    if str(path) == "-":
        return sys.stdin.buffer.read(MAX_BYTES).decode()
    return files.read_text(path, MAX_BYTES)


def load(project: Project, content: Export) -> Json:
    """Load an export into the project's store, and report how much it held.

    An import into the local file also takes this clone out of any database that it had joined.
    """
    store = project.store if project.is_shared else JsonStore(project.folder)
    store.update(partial(exports.load, export=content))
    if not project.is_shared:
        open_store.leave_databases(project.identity)
    work_exchange.share_imported(project)

    return {
        "project": project.name,
        "queue": store.location,
        "tasks": len(content.tasks),
        "events": len(content.events),
    }
