"""This module finds the token for a forge, and makes its client."""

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
    """Return a client for the forge, or raise `no_token` if there is no usable token."""
    token = token_for(address)
    host = _host(address)
    hint = f"set {_variables(address)[0]}"
    if address.kind == "github":
        hint += f", or run: gh auth login --hostname {host}"
    if token is None:
        raise QueueError("no_token", f"There is no token for {host}: {hint}.", hint)
    if not re.fullmatch(r"[!-~]+", token):  # The HTTP client would quote it in its complaint.
        message = f"The token for {host} has characters that no token has."
        raise QueueError("no_token", message, hint)

    if address.kind == "github":
        return GitHub(address, token)
    return Gitea(address, token)


def token_for(address: Address) -> str | None:
    """Return the forge's token from the environment, or else the one that `gh` has stored."""
    for name in _variables(address):
        if token := os.environ.get(name, "").strip():
            return token
    if address.kind == "github":
        return _stored_by_gh(_host(address))
    return None


def _variables(address: Address) -> tuple[str, ...]:
    """Return the environment variables that may hold this forge's token, the best first."""
    if address.kind == "gitea":
        return ("GITEA_TOKEN",)
    if address.api == GITHUB_API:
        return ("GH_TOKEN", "GITHUB_TOKEN")
    if address.is_from_setting:
        return ("GH_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
    # Any host can claim to be Enterprise Server, and must not get github.com's token for that.
    return ("GH_ENTERPRISE_TOKEN",)


def _host(address: Address) -> str:
    """Return the host that people know the forge by, such as github.com for api.github.com."""
    parts = urlsplit(address.api)
    if parts.path:
        return parts.netloc
    return parts.netloc.removeprefix("api.")


def _stored_by_gh(host: str) -> str | None:
    """Return the token that GitHub's CLI has stored for the host, if there is one."""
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
    if done.returncode:
        return None
    return done.stdout.decode(errors="replace").strip() or None
