"""Makes the variables by which each worktree gets things of its own, such as a database."""

import re
from collections.abc import Mapping
from hashlib import sha256


def workspace_name(worktree: str, host: str, queue_folder: str) -> str:
    """Return a name that no other worktree has, on any machine.

    It is fit to name a database or a Compose project.
    """
    place = sha256(ascii((host, queue_folder)).encode()).hexdigest()[:8]
    return f"{re.sub('[^a-z0-9]', '_', worktree.lower())}_{place}"


def expanded(value: str, variables: Mapping[str, str]) -> str:
    """Return the value with $NAME and ${NAME} filled in.

    An unknown name stays as it is, since a password may hold a dollar sign.
    """
    return re.sub(
        r"\$(?:(\w+)|\{(\w+)\})", lambda found: variables.get(found[1] or found[2], found[0]), value
    )
