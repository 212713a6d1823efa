"""Hands our hooks on to the commands of tox, which drops PYTHONPATH.

An override of `pass_env` would pass the rest of that path too, and loses to a project's own
`set_env`.
"""

from __future__ import annotations

import os
import subprocess

from .journal import HERE, Journal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def attach(module: Any) -> None:
    """Put our folder back on the PYTHONPATH of each command that tox starts."""
    popen: Any = subprocess.Popen
    start = popen.__init__

    def start_with_hooks(process: Any, *args: Any, **kwargs: Any) -> None:
        env = kwargs.get("env")
        if env and "TOX_ENV_NAME" in env and not Journal.running:
            path = os.pathsep.join(filter(None, [HERE, env.get("PYTHONPATH")]))
            kwargs["env"] = {**env, "PYTHONPATH": path}
        start(process, *args, **kwargs)

    popen.__init__ = start_with_hooks
