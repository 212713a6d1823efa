"""Copies the hooks to where a command can read them, and leads the command's tools to them."""

import json
import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_HOOKS = Path(__file__).parent / "hooks"
_SHIMS = {
    "go": "go.sh",
    "cargo": "cargo.sh",
    "mvn": "jvm.sh",
    "gradle": "jvm.sh",
    "node": "node.sh",
    "pytest": "pytest.sh",
}


class Addition(NamedTuple):
    """This is what we put at the front of a variable."""

    entry: str
    separator: str


def install(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Fill the folder, and return the variables that differ from those of `env`."""
    if os.pathsep in str(folder):
        return {}  # A search path cannot name this folder.
    (folder / "results").mkdir(exist_ok=True)
    _copy(_HOOKS / "python", folder / "python", "[a-z]*.py")
    # Coverage tools and transpilers leave a folder of this name alone.
    _copy(_HOOKS / "node", folder / "node_modules", "*.cjs")
    _copy(_HOOKS / "bin", folder / "bin", "*.awk")
    preload = json.dumps(str(folder / "node_modules" / "preload.cjs"), ensure_ascii=False)
    additions = {
        "PATH": Addition(str(folder / "bin"), os.pathsep),
        "PYTHONPATH": Addition(str(folder / "python"), os.pathsep),
        "NODE_OPTIONS": Addition(f"--require {preload}", " "),
    }
    # The outermost runner reads this to take our entries out again.
    (folder / "additions.json").write_text(json.dumps(additions))
    env = {"PATH": os.defpath, **env}
    for program in _SHIMS:
        # A script that asks for a missing program must not find ours.
        if shutil.which(program, path=env["PATH"]):
            _write_shim(folder, program, additions)
    variables = {}
    for name, (entry, separator) in additions.items():
        variables[name] = separator.join(filter(None, [entry, env.get(name)]))
    return variables


def installed_at(folder: Path) -> int:
    """Return when the hooks were installed, in nanoseconds by the clock that stamps files."""
    return (folder / "additions.json").stat().st_mtime_ns


def _copy(source: Path, target: Path, pattern: str) -> None:
    target.mkdir(exist_ok=True)
    for hook in source.glob(pattern):
        (target / hook.name).write_bytes(hook.read_bytes())


def _write_shim(folder: Path, program: str, additions: Mapping[str, Addition]) -> None:
    """Write the script that stands in for `program` at the front of the command's PATH."""
    values = {"program": program, "folder": str(folder)}
    values |= {f"our_{name}": addition.entry for name, addition in additions.items()}
    lines = ["#!/bin/sh", *(f"aq_{name}={shlex.quote(value)}" for name, value in values.items())]
    lines += [(_HOOKS / "bin" / name).read_text() for name in ("common.sh", _SHIMS[program])]
    shim = folder / "bin" / program
    shim.write_bytes(os.fsencode("\n".join(lines)))
    shim.chmod(0o755)
