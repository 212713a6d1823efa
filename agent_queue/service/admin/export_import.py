"""`export` and `import`."""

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
    return exports.of(project.store.read(), project.store.history())


def read(path: Path) -> Export:
    text = (
        sys.stdin.buffer.read(MAX_BYTES).decode()
        if str(path) == "-"
        else files.read_text(path, MAX_BYTES)
    )
    text = text.removeprefix("\ufeff")
    try:
        if (version := msgspec.json.decode(text, type=Version).format) > FORMAT:
            raise newer_format(str(path), version, FORMAT)
        if version < FORMAT:
            return msgspec.convert(
                upgrade.whole(msgspec.json.decode(text)) | {"format": FORMAT}, Export, str_keys=True
            )
        return msgspec.json.decode(text, type=Export)
    except (msgspec.DecodeError, RecursionError, *upgrade.MALFORMED) as error:
        raise QueueError(
            "bad_export", f"{path} is not an export ({error}).", "agent-queue export > FILE"
        ) from error


def load(project: Project, content: Export) -> Json:
    store = project.store if project.is_shared else JsonStore(project.folder)
    store.update(partial(exports.load, export=content))
    if not project.is_shared:
        open_store.leave_databases(project.identity)
    work_exchange.share_imported(project)
    counts = {"tasks": len(content.tasks), "events": len(content.events)}
    return {"project": project.name, "queue": store.location} | counts
