"""The board's token is a person's. Workers get one that is derived from it and cannot reveal it."""

import hmac
import os
import secrets
from pathlib import Path

from agent_queue.system import files
from agent_queue.system.locks import locked


def for_people(queue_folder: Path) -> str:
    """Return the person's token. It is kept in a file, so that open pages outlast a restart."""
    # Taken out of the environment, or the checks that we start would inherit it.
    if fixed := os.environ.pop("AGENT_QUEUE_WEB_TOKEN", ""):
        return fixed
    path = queue_folder / "web-token.json"
    with locked(path.with_suffix(".lock")):
        token = files.read_record(path, str) or secrets.token_urlsafe(24)
        files.write_record(path, token)
    return token


def derived(token: str, purpose: str) -> str:
    """Return a secret for one purpose, from which the token cannot be worked out."""
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


def for_workers(token: str) -> str:
    return derived(token, "workers")[:32]
