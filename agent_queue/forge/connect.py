"""Finding the token for a forge, and its client."""

import os
import re
import subprocess
from urllib.parse import urlsplit

from agent_queue.core.errors import QueueError
from agent_queue.forge.address import GITHUB_API
from agent_queue.forge.base import Address, Forge
from agent_queue.forge.gitea import Gitea
from agent_queue.forge.github import GitHub
from agent_queue.system.environment import FORGE_TOKENS

GH_SECONDS = 10


def connect(address: Address) -> Forge:
    token = token_for(address)
    hint = f"set {_variables(address)[0]}"
    if address.kind == "github":
        hint += f", or run: gh auth login --hostname {_host(address)}"
    if token is None:
        raise QueueError("no_token", f"There is no token for {_host(address)}: {hint}.", hint)
    if not re.fullmatch(r"[!-~]+", token):  # the HTTP client would quote it in its complaint
        raise QueueError(
            "no_token", f"The token for {_host(address)} has characters that no token has.", hint
        )
    return GitHub(address, token) if address.kind == "github" else Gitea(address, token)


def token_for(address: Address) -> str | None:
    for name in _variables(address):
        if token := os.environ.get(name, "").strip():
            return token
    return _stored_by_gh(_host(address)) if address.kind == "github" else None


def _variables(address: Address) -> tuple[str, ...]:
    if address.kind == "gitea":
        return ("GITEA_TOKEN",)
    if address.api == GITHUB_API:
        return ("GH_TOKEN", "GITHUB_TOKEN")
    # Any host can claim to be Enterprise Server, and must not get github.com's token for that.
    return (
        ("GH_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
        if address.is_from_setting
        else ("GH_ENTERPRISE_TOKEN",)
    )


def _host(address: Address) -> str:
    parts = urlsplit(address.api)
    return parts.netloc if parts.path else parts.netloc.removeprefix("api.")


def _stored_by_gh(host: str) -> str | None:
    # gh would print a variable that we have just passed over.
    environment = {name: value for name, value in os.environ.items() if name not in FORGE_TOKENS}
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=GH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.decode(errors="replace").strip() or None
