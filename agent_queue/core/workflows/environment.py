"""Decides which variables a step keeps, and finds the databases that a job needs."""

import re
from collections.abc import Mapping

from agent_queue.core.workflows.expressions import SECRET, is_known

_DROPPED = re.compile(
    r"(?i)\w*(HOME|_DIR|_PREFIX|_PROXY|TOKEN)|PATH|GO(PATH|BIN|ROOT|\w*CACHE|TOOLCHAIN)"
    r"|(XDG|GIT|GITHUB|LD|DYLD|SSH)_\w+|(BASH_)?ENV|SHELL|VIRTUAL_ENV|UV_(?!FROZEN|LOCKED)\w+"
    r"|(PIP|POETRY|NPM_CONFIG|RUSTUP|SCCACHE|DOCKER)_\w+|RUSTC_WRAPPER|\w*COLORS?|CLICOLOR\w*"
    r"|TOX_?ENV|GOOS|GOARCH"
)
_DATABASE_NAME = re.compile(
    r"(?i)PG[A-Z]+|(\w+_)?(DB|DATABASE|POSTGRES\w*|MYSQL|MARIADB|REDIS|MONGO\w*|DSN)(_\w+)?"
)
_DATABASE_URL = re.compile(r"(?i)\b(postgres|mysql|mariadb|redis|mongodb|amqp)[\w+]*://|\bdbname=")
_FOR_REPORTS = re.compile(
    r"GITHUB|GH_|CODECOV|COVERALLS|TURBO|NX_|SONAR|SENTRY|NPM_|NODE_AUTH|LICENSE"
)
_STARTS_A_SERVICE = re.compile(
    r"\b(systemctl|service|services) .*start\b|\bdocker (run .*-d|.*\bup)\b|compose .*\bup\b"
)
_DATABASES = {
    "postgres": "postg(res|is)|pgvector",
    "mysql": "mysql|mariadb",
    "redis": "redis|valkey",
    "mongo": "mongo",
}


def kept(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of CI's that a step keeps when it runs here, with `CI=true` added.

    Their values must be known, and lead neither out of the worktree nor to a fixed database.
    """
    found = {}
    for name, value in env.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or is_redirecting(name):
            continue
        if not is_known(value) or re.search(r"[$`\0]|^[/~]", value):
            continue
        if names_a_database(value) or (_DATABASE_NAME.fullmatch(name) and "sqlite" not in value):
            continue
        found[name] = value
    return found | {"CI": "true"}


def is_redirecting(name: str) -> bool:
    """Return whether the variable points a tool at CI's own folders, logins or settings."""
    return bool(_DROPPED.fullmatch(name))


def names_a_database(text: str) -> bool:
    """Return whether the text holds the URL or connection string of a database."""
    return bool(_DATABASE_URL.search(text))


def secrets_in(env: Mapping[str, str]) -> list[str]:
    """Return the variables that hold a secret, except those for caches and reports."""
    return [
        name for name, value in env.items() if SECRET in value and not _FOR_REPORTS.search(name)
    ]


def starts_a_service(command: str) -> bool:
    """Return whether the command starts a system service or a container in the background."""
    return bool(_STARTS_A_SERVICE.search(command))


def databases_in(text: str) -> list[str]:
    """Return the kinds of database server that the text mentions."""
    return [name for name, pattern in _DATABASES.items() if re.search(pattern, text)]
