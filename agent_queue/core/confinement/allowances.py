"""What the setting `sandbox_allow` says, and which variables a confined command goes without."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

READ_ONLY = "read:"

_CREDENTIAL = re.compile(
    r"(?i)(.*_)?(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT|APIKEY)(_.*)?|.*_KEY(_ID)?|PGPASS.*"
    r"|.*(TOKEN|SECRET|PASSWORD|_OAUTH|_PWD)"
    r"|(AWS|AZURE|ARM|CLOUDSDK|VAULT)_.*|SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|GIT_ASKPASS|VSCODE_GIT_.*|GPG_AGENT_INFO"
    r"|DBUS_.*|KUBECONFIG|DOCKER_AUTH_CONFIG|GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+|PARAMETERS)|TMUX"
)


class Allowances(NamedTuple):
    writable: list[str]  # files, folders and sockets
    readable: list[str]
    variables: list[str]  # names, or patterns with *


def parse(entries: Iterable[str]) -> Allowances:
    found = Allowances([], [], [])
    for entry in entries:
        if entry.startswith(READ_ONLY):
            found.readable.append(entry.removeprefix(READ_ONLY).strip())
        elif re.fullmatch(r"[\w*]+", entry):
            found.variables.append(entry)
        else:
            found.writable.append(entry)
    return found


def withheld(names: Iterable[str], allowed: Iterable[str], own_login: str = "") -> list[str]:
    """`own_login` matches the variables by which an agent's CLI reaches its model."""
    patterns = list(allowed)
    return [
        name
        for name in names
        if _CREDENTIAL.fullmatch(name)
        and not re.fullmatch(own_login, name)
        and not any(fnmatchcase(name, pattern) for pattern in patterns)
    ]
