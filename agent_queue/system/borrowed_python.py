"""Lending the user's Python environment to a worktree, so that it can be read there but never changed.

The stand-in is a virtual environment that sees the user's packages. Whatever is installed goes into the stand-in.
"""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agent_queue.system import files

START_SECONDS = 60
_PROBE = """
import sys
del sys.path[0]
import json, os, site, sysconfig
sites = ([site.getusersitepackages()] if site.ENABLE_USER_SITE else []) + site.getsitepackages()
print(json.dumps({
    "executable": sys.executable,
    "prefix": sys.prefix,
    "scripts": sysconfig.get_path("scripts"),
    "sites": [each for each in sites if os.path.isdir(each)],
}))
"""


class Interpreter(Struct):
    executable: str
    prefix: str
    scripts: str
    sites: list[str]


def is_environment(prefix: Path) -> bool:
    return (prefix / "pyvenv.cfg").is_file() or (prefix / "conda-meta").is_dir()


def describe(python: str, cwd: Path, env: dict[str, str]) -> Interpreter | None:
    """None if it does not start, as a version manager's shim may not."""
    with suppress(OSError, subprocess.SubprocessError, msgspec.DecodeError):
        said = _run([python, "-B", "-c", _PROBE], cwd, env)
        return msgspec.json.decode(said.strip().rpartition(b"\n")[2], type=Interpreter)
    return None


def write_hook(
    folder: Path, worktree: Path, checkouts: Sequence[Path], lender: Interpreter | None
) -> Path:
    """The folder to put on PYTHONPATH."""
    source = Path(__file__).parent / "python_hook" / "sitecustomize.py"
    files.write_whole(
        files.private_folder(folder) / source.name, source.read_bytes(), durable=False
    )
    spared = [lender.prefix] if lender else []
    record = {
        "worktree": str(worktree),
        "checkouts": [str(each) for each in checkouts],
        "spared": spared,
    }
    files.write_record(folder / "redirect.json", record)
    return folder


def make_stand_in(
    folder: Path, lender: Interpreter, hook: Path, env: dict[str, str], version: str
) -> bool:
    """It starts afresh when `version` or the lender changes. False if it cannot be made."""
    scripts = sorted(Path(lender.scripts).glob("*"))
    wanted = repr((str(folder), lender, [script.name for script in scripts], version))
    stamp = folder / "made-for.json"
    if files.read_record(stamp, str) == wanted:
        return True
    shutil.rmtree(folder, ignore_errors=True)
    try:
        _run(
            [lender.executable, "-B", "-I", "-m", "venv", "--without-pip", str(folder)],
            folder.parent,
            env,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    # The hook is named here too, for commands that set a PYTHONPATH of their own.
    lines = [f"import site; site.addsitedir({site!r})" for site in lender.sites]
    lines.append(
        f"import runpy; runpy.run_path({str(hook / 'sitecustomize.py')!r}, run_name='redirect')"
    )
    site_packages = next(folder.glob("lib/*/site-packages"))
    (site_packages / "zz-borrowed.pth").write_text("\n".join(lines) + "\n")
    _lend_scripts(folder / "bin", lender, scripts)
    files.write_record(stamp, wanted)
    return True


def _lend_scripts(own: Path, lender: Interpreter, scripts: Sequence[Path]) -> None:
    """A script such as `pytest` names the user's Python on its first lines, so it is wrapped to run with ours."""
    python = shlex.quote(str(own / "python"))
    for name in ("pip", "pip3"):
        _write_script(own / name, f"{python} -m pip")
    lenders_python = f"{Path(lender.executable).parent}/python".encode()
    for script in scripts:
        if (own / script.name).exists() or not script.is_file():
            continue
        with suppress(PermissionError), open(script, "rb") as file:
            start = file.read(len(lenders_python) + 100)
            if start.startswith(b"#!") and lenders_python in start:
                _write_script(own / script.name, f"{python} {shlex.quote(str(script))}")
            elif is_environment(Path(lender.prefix)):
                (own / script.name).symlink_to(script)


def _write_script(path: Path, command: str) -> None:
    files.write_whole(path, f'#!/bin/sh\nexec {command} "$@"\n'.encode(), durable=False, mode=0o755)


def _run(argv: list[str], cwd: Path, env: dict[str, str]) -> bytes:
    options = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    return subprocess.run(
        argv,
        cwd=cwd,
        env=options,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=START_SECONDS,
        check=True,
    ).stdout
