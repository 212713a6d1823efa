"""The environment that our children get."""

import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

# These are `git rev-parse --local-env-vars`, less those that only carry configuration. A hook sets
# them, and they beat `git -C`.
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
_DISTINCTIVE_LENGTH = 10  # A password this long does not turn up in a variable by chance.


def has_forge_token() -> bool:
    return any(os.environ.get(name, "").strip() for name in FORGE_TOKENS)


def for_credential_helpers() -> dict[str, str]:
    """Return the forge tokens, which `gh` may need as git's helper, and all else goes without."""
    return {name: os.environ[name] for name in FORGE_TOKENS if name in os.environ}


def carrying(passwords: Collection[str]) -> set[str]:
    """Return the variables that hold one of these passwords, such as DATABASE_URL."""
    return {
        name
        for name, value in os.environ.items()
        if any(_carries(name, value, each) for each in passwords)
    }


def _carries(name: str, value: str, password: str) -> bool:
    """Return whether this variable gives the password away."""
    if len(password) >= _DISTINCTIVE_LENGTH:
        return password in value

    # A password such as "postgres" is in PATH too, and is no secret there.
    is_named_as_secret = any(word in name.upper() for word in ("PASS", "PW", "SECRET"))
    if value == password and is_named_as_secret:
        return True
    return f":{password}@" in value or f"password={password}" in value


def forget_git_location() -> None:
    """Drop the variables that would send our git to the repository of a hook that ran us."""
    for name in GIT_LOCATION:
        os.environ.pop(name, None)


def for_user_command(hidden: Collection[str], **extra: str) -> dict[str, str]:
    """Return the environment for a check, a set-up or an agent.

    `hidden` has no default, so that no caller can forget to say what must be left out.
    """
    dropped = {*GIT_LOCATION, STORE, *hidden}
    return {name: value for name, value in os.environ.items() if name not in dropped} | extra


def program(name: str) -> str:
    """Return how another process can start one of our programs, which need not be on PATH."""
    if shutil.which(name):
        return name
    return str(Path(sys.executable).with_name(name))
