"""Fits one of CI's commands to this machine and to the shared `.venv`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import names, tox
from agent_queue.core.workflows.installs import Installer, distribution
from agent_queue.core.workflows.launchers import PYTHON, launcher_of, unwrapped
from agent_queue.core.workflows.machine import Machine
from agent_queue.core.workflows.shell import Command, operands, option, unquoted, without
from agent_queue.core.workflows.targets import MAKE_OPTIONS
from agent_queue.core.workflows.tools import PYTHON_TOOLS

_HOST_TARGET = re.compile(r" --target[ =]['\"]?x86_64-unknown-linux-gnu['\"]?")


class Adapted(NamedTuple):
    commands: list[Command]  # several, if the command names several checks
    install: str | None


def adapt(
    command: Command, folder: Folder, env: Mapping[str, str], installer: Installer, machine: Machine
) -> Adapted:
    command, install = _from_venv(command, folder, installer)
    typed = list(command.typed)
    if PYTHON.fullmatch(typed[0]) and typed[0] != "python3":
        typed[0] = "python" if installer.has_venv else "python3"
    elif unwrapped(command)[1].words[0] == "flake8" and not _extends_exclude(command, folder):
        typed.append(
            "--extend-exclude=.venv"
        )  # CI has no such folder, and flake8 does not ask git what is ignored
    elif typed[0] == "cargo":
        typed = ["cargo", *without(typed[1:], ["+stable"])]
        if _HOST_TARGET.search(command.text):
            typed = without(typed, options=["--target"])
    # Only one row of a matrix is run, so it has to run all of the tests.
    if option(typed, "--splits"):
        typed = without(typed, options=["--splits", "--group"])
    command = command._replace(typed=tuple(without(typed, options=["--shard", "--partition"])))
    return Adapted(_one_for_each_check(command, folder, env, machine), install)


def _from_venv(
    command: Command, folder: Folder, installer: Installer
) -> tuple[Command, str | None]:
    """Return the command without a launcher that would make or replace an environment, and the install instead."""
    name, count = launcher_of(command)
    options, inner = command.words[:count], command.after(count)
    if name in ("poetry run", "pdm run", "pipenv run"):
        return inner, None
    if name in ("uvx", "uv tool run", "pipx run"):
        tool = re.split(r"[@=<>\[]", inner.words[0])[0]
        if tool in (*PYTHON_TOOLS, "build"):
            pinned = (
                inner.words[0]
                .removesuffix("@latest")
                .replace("@", "==")
                .replace(tool, distribution(tool), 1)
            )
            wanted = option(options, "--from", "--spec") or [pinned]
            start = ("python", "-m", tool) if tool == "build" else (tool,)
            inner = inner._replace(typed=(*start, *inner.typed[1:]))
            return inner, installer.pip(wanted + option(options, "--with"), folder)
    if name == "uv run" and not option(options, "--directory", "--project"):
        if installer.uses_uv_lock(folder):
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
    launcher, inner = unwrapped(command)
    typed = list(inner.typed)
    if typed[0] == "make":
        goals = [
            word
            for word in operands(typed[1:], MAKE_OPTIONS)
            if re.fullmatch(r"[a-zA-Z][\w:./-]*", word)
        ]
        if len(goals) > 1:
            return [
                command._replace(typed=(*launcher, *without(typed, goals), goal)) for goal in goals
            ]
    if typed[0] == "tox" and tox.runs_environments(typed) and not {"-m", "--version"} & set(typed):
        if any(names.kind_of(factor) not in ("tests", None) for factor in option(typed, "-f")):
            return [command]
        given = (
            ",".join(map(unquoted, option(typed, "-e"))) or env.get("TOXENV") or env.get("TOX_ENV")
        )
        wanted = given.split(",") if given else tox.default_environments(folder)
        if option(typed, "-f"):
            wanted = ["py"]
        own = f"py{machine.python.replace('.', '')}"
        wanted = [re.sub(r"^(py)?3\.?\d+\b", own, name) for name in wanted]
        rest = without(typed, ["--skip-pkg-install"], ["-e", "-f", "--installpkg"])
        end = rest.index("--") if "--" in rest else len(rest)
        before, after = (*launcher, *rest[:end], "-e"), rest[end:]
        return [
            command._replace(typed=(*before, *Command.of(name).typed, *after)) for name in wanted
        ]
    return [command]


def _extends_exclude(command: Command, folder: Folder) -> bool:
    """Our flag would replace the project's own list."""
    texts = [
        command.text,
        *(folder.text(name) for name in (".flake8", "setup.cfg", "tox.ini", "pyproject.toml")),
    ]
    return bool(re.search(r"extend[-_]exclude|exclude.*\.venv", "\n".join(texts)))
