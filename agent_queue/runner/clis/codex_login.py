"""Having Codex renew its login ahead of time, so that its agents never do so at once.

Before each request, Codex renews a token that has less than five minutes left. It first reads the
stored login again, but holds no lock until the answer is saved. Two agents can therefore send the
same refresh token, and a service may answer that by revoking the login.
"""

import base64
import json
import logging
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from math import inf
from pathlib import Path

from agent_queue.core.callbacks import IsCancelled
from agent_queue.runner.clis import documents
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.system import files, locks, processes

log = logging.getLogger(__name__)

_MARGIN = 10 * 60  # seconds: Codex's own five minutes, and as long again for a slow start
_SECONDS_TO_RENEW = 60
_CLIENT = {"name": "agent-queue", "version": "1"}
_REQUESTS = (
    {"id": "hello", "method": "initialize", "params": {"clientInfo": _CLIENT}},
    {"method": "initialized"},
    {"id": "renewal", "method": "account/read", "params": {"refreshToken": True}},
)
_ANSWER = re.compile(rb'"id": ?"renewal"')


def make_last(
    stand_in: StandIn, env: Mapping[str, str], seconds: float, should_stop: IsCancelled
) -> None:
    """Have the login renewed if it would fall due within so many seconds.

    If that fails, the agent still starts, and its own error tells an outage from a lost login.
    """
    login = stand_in.original / stand_in.login
    if _seconds_left(login) > seconds + _MARGIN:
        return

    with locks.locked(files.private_folder(stand_in.folder.parent) / "codex.lock"):
        stand_in.match_logins()  # A confined agent may have renewed its copy.
        if should_stop() or _seconds_left(login) > seconds + _MARGIN:
            return
        with suppress(OSError):
            _ask_to_renew(stand_in.original, env)
        stand_in.match_logins()
        log.info("Codex was asked to renew its login, which now has %.0fs", _seconds_left(login))


def _seconds_left(login: Path) -> float:
    """Return how long the access token in this file lasts, which is endless if it does not say."""
    token = str(documents.read(login, "tokens").get("access_token"))
    with suppress(ValueError, LookupError, TypeError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return float(claims["exp"]) - time.time()
    return inf


def _ask_to_renew(folder: Path, env: Mapping[str, str]) -> None:
    """Have Codex renew the login in the user's own folder, which calls no model.

    A stop does not cut this short, or the old token could be spent and the new one not saved.
    """
    output = bytearray()
    reading, writing = os.pipe()
    # The input stays open, because the server exits at its end without answering.
    with open(reading, "rb") as stdin, open(writing, "w") as requests:
        print(*map(json.dumps, _REQUESTS), sep="\n", file=requests, flush=True)
        processes.run_logged(
            ["codex", "app-server"],
            folder,
            env,
            output.extend,
            _SECONDS_TO_RENEW,
            stdin=stdin,
            should_stop=lambda: bool(_ANSWER.search(output)),
        )
