"""Copies the hooks to where a command can read them, and leads the command's tools to them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

_HOOKS = Path(__file__).parent / "hooks"


def install(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Fill the folder, and return the variables that differ from those of `env`."""
    if os.pathsep in str(folder):
        return {}  # A search path cannot name this folder.
    (folder / "results").mkdir(exist_ok=True)
    _copy(_HOOKS / "python", folder / "python", "[a-z]*.py")
    additions = {"PYTHONPATH": (str(folder / "python"), os.pathsep)}
    # The outermost runner reads this to take our entries out again.
    (folder / "additions.json").write_text(json.dumps(additions))
    return {
        name: separator.join(filter(None, [entry, env.get(name)])) for name, (entry, separator) in additions.items()
    }


def _copy(source: Path, target: Path, pattern: str) -> None:
    target.mkdir(exist_ok=True)
    for hook in source.glob(pattern):
        (target / hook.name).write_bytes(hook.read_bytes())
