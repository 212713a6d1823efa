"""Parses the setting `sandbox_allow`, and finds the variables that a sandboxed command lacks."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from agent_queue.core.confinement import secret_values

READ_ONLY = "read:"

_CREDENTIAL = re.compile(
    r"(?i)(.*_)?(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT|APIKEY)(_.*)?"
    r"|.*_KEY(_ID)?|PGPASS.*|.*(TOKEN|SECRET|PASSWORD|_OAUTH|_PWD)"
    r"|(AWS|AZURE|ARM|CLOUDSDK|VAULT)_.*|SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|GIT_ASKPASS"
    r"|VSCODE_GIT_.*|GPG_AGENT_INFO|DBUS_.*|KUBECONFIG|DOCKER_AUTH_CONFIG"
    r"|GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+|PARAMETERS)|TMUX"
    r"|(.*_)?(SECRETS|PASSWORDS|CREDS|PRIVATE_KEY|API_KEYS?|ACCESS_KEY|WEBHOOK|COOKIES?"
    r"|AUTHORIZATION)(_.*)?|(.*_)?(PASS|PW|AUTH|SALT|PEPPER|MNEMONIC|JWT)(_?\d+)?|.*_KEYS"
    r"|(SSH|DB|SMTP|STORE|KEY)PASS|SUDO_ASKPASS|(BW|OP)_SESSION.*|OTEL_.*_HEADERS|KRB5CCNAME"
    r"|SOPS_AGE_.*"
)
# Without these an install would fail, or take a private package's name from the public index.
_FOR_INSTALLS = re.compile(
    r"(?i)(.*_)?(PROXY|REGISTRY|REGISTRY_SERVER)|GOPROXY"
    r"|(PIP|UV|PDM|PIPENV)_.*(INDEX|URL|LINKS|MIRROR)|npm_config_.*registry|(GRADLE|MAVEN)_OPTS"
    r"|JAVA_TOOL_OPTIONS"
)


class Allowances(NamedTuple):
    """What the user lets sandboxed commands reach beyond the defaults."""

    writable: list[str]  # files, folders and sockets
    readable: list[str]
    variables: list[str]  # names, or patterns with *


def parse(entries: Iterable[str]) -> Allowances:
    """Sort the entries of `sandbox_allow` into paths to write, paths to read and variables."""
    found = Allowances([], [], [])
    for entry in entries:
        if entry.startswith(READ_ONLY):
            found.readable.append(entry.removeprefix(READ_ONLY).strip())
        elif re.fullmatch(r"[\w*]+", entry):
            found.variables.append(entry)
        else:
            found.writable.append(entry)
    return found


def withheld(env: Mapping[str, str], allowed: Iterable[str], own_login: str = "") -> list[str]:
    """Return the names of the variables that hold credentials and are not allowed.

    `own_login` is a pattern for the variables by which an agent's CLI reaches its model. Those are
    kept.
    """
    patterns = list(allowed)
    return [
        name
        for name, value in env.items()
        if _is_credential(name, value)
        and not re.fullmatch(own_login, name)
        and not any(fnmatchcase(name, pattern) for pattern in patterns)
    ]


def _is_credential(name: str, value: str) -> bool:
    """Return whether a variable's name or value marks a credential that installs do not need."""
    if _CREDENTIAL.fullmatch(name):
        return True
    if name.startswith("AGENT_QUEUE_"):  # a task's title may quote a URL
        return False
    if _FOR_INSTALLS.fullmatch(name):
        return False
    return bool(secret_values.of(name, value)) or secret_values.has_remote_password(value)
