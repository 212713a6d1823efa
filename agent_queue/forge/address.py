"""This module works out which forge a remote is on, and where its API is."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from agent_queue.core.errors import QueueError
from agent_queue.forge.base import Address
from agent_queue.forge.http import Answer, Http

Kind = Literal["github", "gitea"]

GITHUB_API = "https://api.github.com"
GITHUB_HOSTS = ("github.com", "www.github.com", "ssh.github.com", "api.github.com")
API_PATHS: dict[Kind, str] = {"github": "/api/v3", "gitea": "/api/v1"}
PROBE_SECONDS = 3.0
_NOT_SUCCESS = range(300, 600)
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(\[[^\]]+\]|[^:/]+):(.*)")


class _Remote(NamedTuple):
    """A remote's URL names this repository on this server."""

    server: str  # its web address, with any sub-path; empty for a folder
    owner: str
    name: str
    is_ssh: bool

    @property
    def host(self) -> str:
        return urlsplit(self.server).hostname or ""


def locate(remote_url: str, setting: str | None) -> Address | None:
    """Return the address of a remote's forge, or None if it is on none that we know.

    The `forge` setting decides, then the host's name. Failing both, the server is asked.
    """
    kind: Kind | None = None
    api = None
    if setting is not None:
        kind, api = parse_setting(setting)
    remote = _parse_remote(remote_url)
    if remote is None:
        return None
    if kind and api:
        return Address(kind, api, remote.owner, remote.name, is_from_setting=True)
    if not remote.server:
        return None
    if kind == "github" and _is_ssh_alias(remote):
        return Address(kind, GITHUB_API, remote.owner, remote.name)

    if kind is None and remote.host in GITHUB_HOSTS:
        kind = "github"
    if kind is None:
        kind = _probe(remote.server)
    if kind is None:
        return None
    return Address(kind, _api_of(kind, remote.server), remote.owner, remote.name)


def parse_setting(setting: str) -> tuple[Kind, str | None]:
    """Return the kind of forge that the `forge` setting names, and its API's address if given."""
    words = setting.split()
    for kind in API_PATHS:
        if words == [kind]:
            return kind, None
        if len(words) == 2 and words[0] == kind and _is_plain_address(words[1]):
            return kind, _api_of(kind, words[1].rstrip("/"))
    # The value is not repeated, since a bad one may hold a password.
    message = (
        "`forge` must be `github` or `gitea`, "
        "and may go on with an http(s) address that has no password in it."
    )
    raise QueueError("bad_settings", message, "for example, forge: gitea https://git.example.com")


def _is_plain_address(url: str) -> bool:
    """Return whether this is an http(s) URL with no credentials, query or fragment."""
    with suppress(ValueError):
        parts = urlsplit(url)
        has_extras = "@" in parts.netloc or parts.query or parts.fragment
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and not has_extras
        )
    return False


def _is_ssh_alias(remote: _Remote) -> bool:
    """Return whether the host looks like an alias for github.com from the user's SSH settings.

    People with two accounts name github.com twice there.
    """
    return remote.is_ssh and ("." not in remote.host or remote.host.startswith("github.com-"))


def _api_of(kind: Kind, server: str) -> str:
    """Return the address of the API that belongs to a forge's web address."""
    host = urlsplit(server).hostname or ""
    if kind == "github" and host in GITHUB_HOSTS:
        return GITHUB_API
    if kind == "github" and host.endswith(".ghe.com"):
        return f"https://api.{host.removeprefix('api.')}"
    return server.removesuffix(API_PATHS[kind]) + API_PATHS[kind]


def _parse_remote(url: str) -> _Remote | None:
    """Split a git URL into server, owner and name, or return None if it has no such parts."""
    try:
        scheme, host, path = _split(url.strip())
    except ValueError:
        return None
    steps = [step for step in path.rstrip("/").removesuffix(".git").split("/") if step]
    if len(steps) < 2 or {".", ".."} & set(steps[-2:]):
        return None

    owner = unquote(steps[-2])
    name = unquote(steps[-1])
    if scheme in ("http", "https"):
        server = "/".join([f"{scheme}://{host}", *steps[:-2]])
        return _Remote(server, owner, name, is_ssh=False)
    if host:
        return _Remote(f"https://{host}", owner, name, is_ssh=True)
    return _Remote("", owner, name, is_ssh=False)


def _split(url: str) -> tuple[str, str, str]:
    """Return a git URL's scheme, the host of its web server, and its path."""
    if "://" not in url:
        if found := _SCP_LIKE.fullmatch(url):
            return _split(f"ssh://{found[1]}/{found[2]}")
        return "file", "", url
    parts = urlsplit(url)
    if parts.scheme == "file":
        return "file", "", parts.path

    host = parts.hostname or ""
    if ":" in host:  # It is an IPv6 address.
        host = f"[{host}]"
    # SSH's port says nothing about the web server's.
    if parts.scheme in ("http", "https") and parts.port:
        host = f"{host}:{parts.port}"
    return parts.scheme, host, parts.path


def _probe(server: str) -> Kind | None:
    """Ask a server which kind of forge it is, and return None if it does not say.

    No token is sent, since we do not know yet who is there. Even a private server gives itself
    away.
    """
    http = Http(server)
    http.seconds = PROBE_SECONDS
    with suppress(QueueError):
        answer = http.call("GET", "/api/v1/version", allow=_NOT_SUCCESS)
        if _has(answer, "version") or "Only signed in user" in answer.message:
            return "gitea"
        answer = http.call("GET", "/api/v3/meta", allow=_NOT_SUCCESS)
        if _has(answer, "installed_version") or "x-github-enterprise-version" in answer.headers:
            return "github"
    return None


def _has(answer: Answer, key: str) -> bool:
    """Return whether the request succeeded with a JSON object that has this key."""
    with suppress(QueueError):
        return answer.status == 200 and isinstance(answer.json, dict) and key in answer.json
    return False
