"""The variables that a step keeps, and the databases that a job needs."""

import re
from collections.abc import Mapping

from agent_queue.core.workflows.expressions import SECRET, is_known

_DROPPED = re.compile(
    r"(?i)\w*(HOME|_DIR|_PREFIX|_PROXY|TOKEN)|PATH|GO(PATH|BIN|ROOT|\w*CACHE|TOOLCHAIN)|(XDG|GIT|GITHUB|LD|DYLD|SSH)_\w+"
    r"|(BASH_)?ENV|SHELL|VIRTUAL_ENV|UV_(?!FROZEN|LOCKED)\w+|(PIP|POETRY|NPM_CONFIG|RUSTUP|SCCACHE|DOCKER)_\w+"
    r"|RUSTC_WRAPPER|\w*COLORS?|CLICOLOR\w*|TOX_?ENV|GOOS|GOARCH"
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
    """Return the variables that are known, and that lead neither out of the worktree nor to a fixed database."""
    found = {}
    for name, value in env.items():
        is_database = _DATABASE_URL.search(value) or (
            _DATABASE_NAME.fullmatch(name) and "sqlite" not in value
        )
        is_plain = (
            is_known(value)
            and not re.search(r"[$`\0]|^[/~]", value)
            and re.fullmatch(r"[A-Za-z_]\w*", name)
        )
        if is_plain and not is_database and not _DROPPED.fullmatch(name):
            found[name] = value
    return found | {"CI": "true"}


def is_redirecting(name: str) -> bool:
    return bool(_DROPPED.fullmatch(name))


def names_a_database(text: str) -> bool:
    return bool(_DATABASE_URL.search(text))


def secrets_in(env: Mapping[str, str]) -> list[str]:
    """Return the variables that hold a secret, but for those that only serve caches and reports."""
    return [
        name for name, value in env.items() if SECRET in value and not _FOR_REPORTS.search(name)
    ]


def starts_a_service(command: str) -> bool:
    return bool(_STARTS_A_SERVICE.search(command))


def databases_in(text: str) -> list[str]:
    return [name for name, pattern in _DATABASES.items() if re.search(pattern, text)]
