"""Lending the user's Python environment to a worktree, where it can be read but not changed.

The stand-in is a virtual environment that sees the user's packages. Whatever is installed goes into
the stand-in.
"""

import logging
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agent_queue.system import files

log = logging.getLogger(__name__)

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
    """A Python installation, with its folders for scripts and for packages."""

    executable: str
    prefix: str
    scripts: str
    sites: list[str]


def is_environment(prefix: Path) -> bool:
    """Return whether this is a virtual or conda environment, and not the system's Python."""
    return (prefix / "pyvenv.cfg").is_file() or (prefix / "conda-meta").is_dir()


def describe(python: str, cwd: Path, env: dict[str, str]) -> Interpreter | None:
    """Ask a Python where it keeps things. Return None if it does not start, as a shim may not."""
    with suppress(OSError, subprocess.SubprocessError, msgspec.DecodeError):
        said = _run([python, "-B", "-c", _PROBE], cwd, env)
        last_line = said.strip().rpartition(b"\n")[2]
        return msgspec.json.decode(last_line, type=Interpreter)
    return None


def write_hook(
    folder: Path, worktree: Path, checkouts: Sequence[Path], lender: Interpreter | None
) -> Path:
    """Write the hook that leads imports from the checkouts to the worktree.

    Return the folder to put on PYTHONPATH.
    """
    source = Path(__file__).parent / "python_hook" / "sitecustomize.py"
    files.private_folder(folder)
    files.write_whole(folder / source.name, source.read_bytes(), durable=False)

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
    """Make a virtual environment that sees the lender's packages. Return whether that worked.

    One that exists is kept, unless `version` or the lender has changed.
    """
    scripts = sorted(Path(lender.scripts).glob("*"))
    wanted = repr((str(folder), lender, [script.name for script in scripts], version))
    stamp = folder / "made-for.json"
    if files.read_record(stamp, str) == wanted:
        return True

    shutil.rmtree(folder, ignore_errors=True)
    command = [lender.executable, "-B", "-I", "-m", "venv", "--without-pip", str(folder)]
    try:
        _run(command, folder.parent, env)
    except (OSError, subprocess.SubprocessError) as error:
        log.info("Cannot make a stand-in for the Python at %s: %s", lender.executable, error)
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
    """Put the lender's scripts into the stand-in's `bin` folder.

    A script such as `pytest` names the user's Python on its first lines, so it is wrapped to run
    with ours.
    """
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
    """Write a shell script that runs this command with the script's own arguments."""
    files.write_whole(path, f'#!/bin/sh\nexec {command} "$@"\n'.encode(), durable=False, mode=0o755)


def _run(argv: list[str], cwd: Path, env: dict[str, str]) -> bytes:
    """Run a Python without PYTHONPATH, and return its output. Raise if it fails."""
    clean_env = {name: value for name, value in env.items() if name != "PYTHONPATH"}
    return subprocess.run(
        argv,
        cwd=cwd,
        env=clean_env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=START_SECONDS,
        check=True,
    ).stdout
