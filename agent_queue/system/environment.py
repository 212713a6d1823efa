"""The environment that our children get."""

import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

# `git rev-parse --local-env-vars`, less those that only carry configuration. A hook sets them, and they beat `git -C`.
GIT_LOCATION = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)


STORE = "AGENT_QUEUE_STORE"
FORGE_TOKENS = (
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
)


def has_forge_token() -> bool:
    return any(os.environ.get(name, "").strip() for name in FORGE_TOKENS)


def for_credential_helpers() -> dict[str, str]:
    """`gh`, as git's helper, may need the token that all else goes without."""
    return {name: os.environ[name] for name in FORGE_TOKENS if name in os.environ}


def carrying(passwords: Collection[str]) -> set[str]:
    """Return the variables that hold one of these passwords, such as PGPASSWORD or DATABASE_URL."""
    return {
        name
        for name, value in os.environ.items()
        if any(_carries(name, value, each) for each in passwords)
    }


def _carries(name: str, value: str, password: str) -> bool:
    if len(password) >= 10:
        return password in value
    # A password such as "postgres" is in PATH too, and is no secret there.
    is_named_so = value == password and any(
        word in name.upper() for word in ("PASS", "PW", "SECRET")
    )
    return is_named_so or f":{password}@" in value or f"password={password}" in value


def forget_git_location() -> None:
    for name in GIT_LOCATION:
        os.environ.pop(name, None)


def for_user_command(hidden: Collection[str], **extra: str) -> dict[str, str]:
    """Return the environment for a check, a set-up or an agent. No caller can leave out what is hidden from it."""
    dropped = {*GIT_LOCATION, STORE, *hidden}
    return {name: value for name, value in os.environ.items() if name not in dropped} | extra


def program(name: str) -> str:
    """One of our programs, as another process can start it: an install need not be on PATH."""
    return name if shutil.which(name) else str(Path(sys.executable).with_name(name))
