"""Fits one of CI's commands to this machine and to the shared `.venv`."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import names, tox
from agent_queue.core.workflows.installs import Installer, distribution, uses_uv_lock
from agent_queue.core.workflows.launchers import PYTHON, launcher_of, unwrapped
from agent_queue.core.workflows.machine import Machine
from agent_queue.core.workflows.shell import Command, operands, option, unquoted, without
from agent_queue.core.workflows.targets import MAKE_OPTIONS
from agent_queue.core.workflows.tools import PYTHON_TOOLS

_MAKE_GOAL = re.compile(r"[a-zA-Z][\w:./-]*")
_HOST_TARGET = re.compile(r" --target[ =]['\"]?x86_64-unknown-linux-gnu['\"]?")


class Adapted(NamedTuple):
    """A command as it runs here, with the install that it needs first."""

    commands: list[Command]  # several, if the command names several checks
    install: str | None


def adapt(
    command: Command, folder: Folder, env: Mapping[str, str], installer: Installer, machine: Machine
) -> Adapted:
    """Return one of CI's commands, changed to use this machine's tools and to run every test."""
    command, install = _from_venv(command, folder, installer)

    typed = list(command.typed)
    if PYTHON.fullmatch(typed[0]) and typed[0] != "python3":
        typed[0] = "python" if installer.has_venv else "python3"
    elif unwrapped(command)[1].words[0] == "flake8" and not _extends_exclude(command, folder):
        # CI has no such folder, and flake8 does not ask git what is ignored.
        typed.append("--extend-exclude=.venv")
    elif typed[0] == "cargo":
        typed = ["cargo", *without(typed[1:], ["+stable"])]
        if _HOST_TARGET.search(command.text):
            typed = without(typed, options=["--target"])

    # Only one row of a matrix is run, so it has to run all of the tests.
    if option(typed, "--splits"):
        typed = without(typed, options=["--splits", "--group"])
    typed = without(typed, options=["--shard", "--partition"])

    command = command._replace(typed=tuple(typed))
    return Adapted(_one_for_each_check(command, folder, env, machine), install)


def _from_venv(
    command: Command, folder: Folder, installer: Installer
) -> tuple[Command, str | None]:
    """Return the command as it runs from the shared `.venv`, and the install that it needs.

    A launcher such as `uvx` or `poetry run` is taken off, since it would make or replace an
    environment.
    """
    name, count = launcher_of(command)
    options = command.words[:count]
    inner = command.after(count)

    if name in ("poetry run", "pdm run", "pipenv run"):
        return inner, None

    if name in ("uvx", "uv tool run", "pipx run"):
        tool = re.split(r"[@=<>\[]", inner.words[0])[0]
        if tool not in (*PYTHON_TOOLS, "build"):
            return command, None
        pinned = inner.words[0].removesuffix("@latest").replace("@", "==")
        pinned = pinned.replace(tool, distribution(tool), 1)
        wanted = option(options, "--from", "--spec") or [pinned]
        start = ("python", "-m", tool) if tool == "build" else (tool,)
        inner = inner._replace(typed=(*start, *inner.typed[1:]))
        return inner, installer.pip(wanted + option(options, "--with"), folder)

    if name == "uv run" and not option(options, "--directory", "--project"):
        if uses_uv_lock(folder):
            # With these, uv would replace the .venv that the other steps use.
            kept = without(command.typed[:count], ["--exact"], ["--python", "-p", "--resolution"])
            return command._replace(typed=(*kept, *inner.typed)), None
        if inner.typed[0].endswith(".py"):
            inner = inner._replace(typed=("python", *inner.typed))
        both = [installer.sync(options, folder), installer.pip(option(options, "--with"), folder)]
        return inner, " && ".join(filter(None, both)) or None

    return command, None


def _one_for_each_check(
    command: Command, folder: Folder, env: Mapping[str, str], machine: Machine
) -> list[Command]:
    """Split a command that names several make goals or tox environments into one for each."""
    launcher, inner = unwrapped(command)
    typed = list(inner.typed)

    if typed[0] == "make":
        goals = [word for word in operands(typed[1:], MAKE_OPTIONS) if _MAKE_GOAL.fullmatch(word)]
        if len(goals) > 1:
            start = (*launcher, *without(typed, goals))
            return [command._replace(typed=(*start, goal)) for goal in goals]

    if typed[0] == "tox" and tox.runs_environments(typed) and not {"-m", "--version"} & set(typed):
        if any(names.kind_of(factor) not in ("tests", None) for factor in option(typed, "-f")):
            return [command]
        rest = without(typed, ["--skip-pkg-install"], ["-e", "-f", "--installpkg"])
        end = rest.index("--") if "--" in rest else len(rest)
        before = (*launcher, *rest[:end], "-e")
        return [
            command._replace(typed=(*before, shlex.quote(name), *rest[end:]))
            for name in _tox_environments(typed, folder, env, machine.python)
        ]

    return [command]


def _tox_environments(
    typed: list[str], folder: Folder, env: Mapping[str, str], python: str
) -> list[str]:
    """Return the environments that a tox command runs, each moved to this version of Python."""
    given = ",".join(map(unquoted, option(typed, "-e")))
    given = given or env.get("TOXENV") or env.get("TOX_ENV", "")
    wanted = given.split(",") if given else tox.default_environments(folder)
    if option(typed, "-f"):
        wanted = ["py"]

    own = f"py{python.replace('.', '')}"
    return [re.sub(r"^(py)?3\.?\d+\b", own, name) for name in wanted]


def _extends_exclude(command: Command, folder: Folder) -> bool:
    """Return whether flake8 already has an exclude list that our own flag would replace."""
    settings = [folder.text(name) for name in (".flake8", "setup.cfg", "tox.ini", "pyproject.toml")]
    text = "\n".join([command.text, *settings])
    return bool(re.search(r"extend[-_]exclude|exclude.*\.venv", text))
