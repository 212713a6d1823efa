"""Rewrites a job's installs so that they stay in the worktree, which all jobs share."""

import re
import shlex
from collections.abc import Sequence
from functools import cached_property

from agent_queue.core.toolchains import node, python_needs
from agent_queue.core.toolchains.commands import run_in
from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.node_workspace import workspace_root
from agent_queue.core.toolchains.recipe import Tree
from agent_queue.core.workflows.expressions import is_known
from agent_queue.core.workflows.shell import operands, option, without
from agent_queue.core.workflows.targets import FOLDER_OPTIONS, MANAGERS
from agent_queue.core.workflows.tools import PYTHON_TOOLS

_PIP = re.compile(r"(\S*/)?(pip[\d.]*|uv pip) (-\S+ )*(install|sync) ")
_PYTHON_INSTALL = re.compile(r"(uv sync|(poetry|pdm|pipenv) (install|sync))\b")
_TOOL_INSTALL = re.compile(r"(pipx|uv tool) install ")
# The options that take a value.
_PIP_OPTIONS = (
    "-r",
    "--requirement",
    "-c",
    "--constraint",
    "--group",
    "--python",
    "-p",
    "--target",
    "-t",
    "--prefix",
    "--root",
    "-i",
    "--index-url",
    "--extra-index-url",
    "-f",
    "--find-links",
    "--upgrade-strategy",
    "--resolution",
    "--only-binary",
    "--no-binary",
    "--extra",
    "--cache-dir",
    "--progress-bar",
    "--with",
    "--timeout",
)
_INSTALLERS = (
    "pip",
    "setuptools",
    "wheel",
    "uv",
    "poetry",
    "pipx",
    "virtualenv",
    "pdm",
    "pipenv",
    "codecov",
)
_PLUGINS_FOR_CI = ("tox-gh", "tox-gh-actions", "coveralls")
_SYNC_FLAGS = ("--all-extras", "--all-groups", "--all-packages")
_DISTRIBUTIONS = {"cog": "cogapp", "sphinx-build": "sphinx", "lint-imports": "import-linter"}


def is_install(words: Sequence[str]) -> bool:
    """Return whether the command installs a Python or Node project's dependencies."""
    line = " ".join(words)
    return bool(_PIP.match(line) or _PYTHON_INSTALL.match(line)) or _is_node_install(words)


def is_python_install(words: Sequence[str]) -> bool:
    """Return whether the command installs Python packages or a Python tool."""
    line = " ".join(words)
    return bool(_PIP.match(line) or _PYTHON_INSTALL.match(line) or _TOOL_INSTALL.match(line))


def _is_node_install(words: Sequence[str]) -> bool:
    """Return whether the command installs a Node project's own dependencies, and no others."""
    given = operands(words[1:], (*FOLDER_OPTIONS, "--filter", "--network-timeout"))
    if words[0] == "yarn" and not given:
        return "--version" not in words
    return words[0] in MANAGERS and given in (["ci"], ["install"], ["i"], ["clean-install"])


def distribution(program: str) -> str:
    """Return the name of the package on PyPI that brings this program."""
    return _DISTRIBUTIONS.get(program, program)


def _is_literal(word: str) -> bool:
    """Return whether the word has no variable, substitution or unknown value in it."""
    return is_known(word) and not re.search(r"[$`]", word)


def _project_name(requirement: str) -> str:
    """Return the package's name from a requirement such as `Ruff>=0.5`."""
    return re.split(r"[^\w.-]", requirement)[0].lower()


def uses_uv_lock(folder: Folder) -> bool:
    """Return whether uv is installed, and this folder or one above it has uv's lockfile."""
    return folder.is_installed("uv") and folder.nearest_with("uv.lock") is not None


class Installer:
    """Turns CI's installs into commands that add only what the guessed setup lacks."""

    def __init__(self, tree: Tree, root: Folder) -> None:
        self._tree = tree
        self._root = root
        # These are cached, since most jobs repeat the same install.
        self._node_setups: dict[Folder, tuple[Folder, str | None]] = {}

    @cached_property
    def _setup(self) -> str:
        """Return the guessed setup. It is found late, since that may read every manifest."""
        return detect(self._tree._replace(read=self._root.text)).setup or ""

    @cached_property
    def _setup_words(self) -> set[str]:
        return {word.strip("()") for word in shlex.split(self._setup)}

    @property
    def has_venv(self) -> bool:
        """Return whether the guessed setup makes a `.venv`."""
        return bool(re.search(r"\.venv|uv sync", self._setup))

    @property
    def venv_is_uvs(self) -> bool:
        """Return whether uv makes the `.venv`, which then has no pip."""
        return bool(re.search(r"\buv (sync|venv)", self._setup))

    def rewritten(self, words: list[str], folder: Folder) -> str | None:
        """Return the safe form of an install, to run in its folder, or None if it is not needed."""
        line = " ".join(words)
        if _is_node_install(words):
            package = folder.at("/".join(option(words, *FOLDER_OPTIONS)))
            return self._node(package, folder)

        if _TOOL_INSTALL.match(line):
            given = operands(words[2:], _PIP_OPTIONS)
            tools = [word for word in given if _project_name(word) in PYTHON_TOOLS]
            if not tools:
                return None
            pinned = [word.replace("@", "==") for word in tools]
            return self.pip(pinned + option(words, "--with"), folder)

        if _PIP.match(line):
            verb = next(index for index, word in enumerate(words) if word in ("install", "sync"))
            arguments = words[verb + 1 :]
            if words[verb] == "sync":
                arguments = [f"--requirement={name}" for name in operands(arguments, _PIP_OPTIONS)]
            return self.pip(arguments, folder)

        if words[:2] == ["uv", "sync"]:
            return self.sync(words, folder)
        return None  # the guessed setup runs Poetry, with the settings that keep it in the worktree

    def _node(self, package: Folder, folder: Folder) -> str | None:
        """Return a Node package's install as run from `folder`, unless the setup has it."""
        if package not in self._node_setups:
            root = workspace_root(package)
            self._node_setups[package] = root, node.recipe(root).setup
        root, setup = self._node_setups[package]
        whole = run_in(root, setup, self._root)
        if not whole or re.search(rf"(^|&& ){re.escape(whole)}($| &&)", self._setup):
            return None
        return run_in(root, setup, folder)

    def sync(self, words: Sequence[str], folder: Folder) -> str | None:
        """Return the install for what `uv sync` or `uv run` would bring with these options."""
        groups = list(filter(_is_literal, option(words, "--group", "--only-group")))
        extras = list(filter(_is_literal, option(words, "--extra")))
        if uses_uv_lock(folder):
            flags = [flag for flag in _SYNC_FLAGS if flag in words]
            flags += [f"--group={name}" for name in groups] + [f"--extra={name}" for name in extras]
            if "uv sync" in self._setup and not folder.path and self._setup_words.issuperset(flags):
                return None
            return shlex.join(["uv", "sync", "--frozen", "--inexact", *flags])
        if "--all-extras" in words:
            extras = list(python_needs.extras(folder))
        if "--all-groups" in words:
            groups = list(python_needs.groups(folder))
        wanted = [item for name in extras for item in python_needs.extras(folder).get(name, [])]
        return self.pip([*wanted, *(f"--group={name}" for name in ("dev", *groups))], folder)

    def pip(self, arguments: Sequence[str], folder: Folder) -> str | None:
        """Return a pip command for what these arguments name and the guessed setup lacks.

        Options that could lead out of the worktree are dropped.
        """
        items = _pip_items(arguments, folder)
        if not folder.path and "(cd " not in self._setup:
            items = [item for item in items if not self._is_covered(item[-1])]
        if not items:
            return None

        for name in option(arguments, "-c", "--constraint"):
            if folder.has(name):
                items.append(["-c", name])
        words = shlex.join(word for item in items for word in item)
        if self.venv_is_uvs:
            return f"uv pip install -q {words}"
        return f"python -m pip install -q {words}"

    def _is_covered(self, item: str) -> bool:
        """Return whether the guessed setup already installs this requirement, file or path."""
        if item in self._setup_words:
            return True
        return item == "." and any(word.startswith(".[") for word in self._setup_words)

    def declares(self, program: str, folder: Folder) -> bool:
        """Return whether the guessed setup may bring a Python tool, as the project names it."""
        texts = [self._setup, folder.text("pyproject.toml")]
        texts += [self._root.text(word) for word in self._setup_words if word.endswith(".txt")]
        return self.has_venv and any(distribution(program) in text.lower() for text in texts)


def _pip_items(arguments: Sequence[str], folder: Folder) -> list[list[str]]:
    """Return pip's words for each requirements file, local project and package that is named.

    Installers, plugins that only serve CI and paths that are not tracked are left out.
    """
    wanted = operands(without(arguments, ["-e", "--editable"]), _PIP_OPTIONS)
    for group in option(arguments, "--group"):
        wanted += python_needs.groups(folder).get(group, [])

    items = [["-r", name] for name in option(arguments, "-r", "--requirement") if folder.has(name)]
    for item in dict.fromkeys(filter(_is_literal, wanted)):
        path = item.partition("[")[0]
        if path.startswith(".") or "/" in path or item.endswith(".whl"):
            if folder.at(path).has("pyproject.toml", "setup.py"):
                items.append(["-e", item])
        elif _project_name(item) not in _INSTALLERS + _PLUGINS_FOR_CI:
            items.append([item])
    return items
