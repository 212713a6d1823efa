"""Telling pnpm where its store is.

Where it may not write above the store, as in the sandbox, it would make a new one in the project.
"""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from agent_queue.core.confinement import places
from agent_queue.system import platform

# pnpm 10 reads the first two, and later versions read the last.
_VARIABLES = ("npm_config_store_dir", "NPM_CONFIG_STORE_DIR", "pnpm_config_store_dir")
_SETTING = re.compile(r"""(?m)^(?:store-dir *=|storeDir:) *["']?([^"'\r\n]+?)["']?\s*$""")


def variables(env: Mapping[str, str], worktree: Path) -> dict[str, str]:
    """Return the variables that name the user's store, if pnpm is in use.

    Otherwise return none, since npm warns of a variable that it does not know.
    """
    is_in_use = (
        shutil.which("pnpm", path=env.get("PATH"))
        or (worktree / "pnpm-lock.yaml").exists()
        or any(worktree.glob("*/pnpm-lock.yaml"))
    )
    if not is_in_use:
        return {}
    return dict.fromkeys(_VARIABLES, _users_store(env))


def stores(env: Mapping[str, str]) -> list[str]:
    """Return the store that these variables name, if any, as a cache folder for the sandbox."""
    store = env.get(_VARIABLES[0], "")
    if not store.startswith("/"):
        return []
    return [f"{store}/"]


def _users_store(env: Mapping[str, str]) -> str:
    """Return the store that the user's variables or settings name, or else pnpm's default."""
    chosen = [env[name] for name in _VARIABLES if env.get(name)]
    for path in places.pnpm_settings(env):
        with suppress(OSError):
            chosen += _SETTING.findall(Path(path).read_text(errors="replace"))

    if usable := places.filled(chosen, env):
        return os.path.normpath(usable[0])
    return os.path.normpath(f"{places.pnpm_home(env, platform.is_macos())}/store")
