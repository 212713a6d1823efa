"""Finds out which files an install depends on, and what a command installs."""

import posixpath
import re
import shlex
from hashlib import sha256
from itertools import pairwise
from typing import Any

from agent_queue.core.toolchains.folder import Folder, table
from agent_queue.core.toolchains.node_workspace import DEPENDENCY_FIELDS, manifest, workspace_root
from agent_queue.core.toolchains.python_needs import pyproject
from agent_queue.core.toolchains.recipe import Tree

_INPUT_NAMES = (
    "package.json package-lock.json npm-shrinkwrap.json .npmrc .nvmrc .node-version "
    "pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs .pnpmfile.mjs yarn.lock .yarnrc .yarnrc.yml "
    "bun.lock bun.lockb bunfig.toml pyproject.toml setup.py setup.cfg tox.ini uv.lock uv.toml "
    "poetry.lock poetry.toml pdm.lock Pipfile Pipfile.lock pylock.toml .python-version "
    ".tool-versions Cargo.toml Cargo.lock go.mod go.sum go.work go.work.sum mix.exs mix.lock"
)
_INPUTS = frozenset(_INPUT_NAMES.split())
_REQUIREMENTS = re.compile(r"(requirements|constraints)[^/]*(/[^/]+)?\.(txt|in)$")
_OTHER_INPUT = re.compile(r"(^|/)(patches|\.yarn/(releases|plugins))/|\.(whl|tgz|prisma)$")
_PROSE = re.compile(r"(?i)(^|/)(readme|licen[cs]e|copying|change|history)[^/.]*(\.(md|rst|txt))?$")
_LOCAL_REQUIREMENT = re.compile(
    r"^(?:(-[rc])\s*(\S+)|(?:[\w.-]+\s*@\s*)?(?:file:)?(\.[^\s\[;]*))", re.MULTILINE
)

_ASSIGNMENT = re.compile(r"\w+=")
_PYTHON = re.compile(r"python[\d.]*")
_PIP = re.compile(r"pip[\d.]*")
_SEPARATORS = frozenset("();<>|&\n")
_PYTHON_TOOLS = ("pip", "uv", "poetry", "pdm", "pipenv")
_PYTHON_INSTALLS = tuple(f"{tool} {verb}" for tool in _PYTHON_TOOLS for verb in ("install", "sync"))
_OTHER_STEPS = (
    "npm ci",
    "npm install",
    "npm i",
    "pnpm install",
    "pnpm i",
    "yarn install",
    "bun install",
    "bun i",
)
_PLAIN = (
    *_PYTHON_INSTALLS,
    *_OTHER_STEPS,
    "bun ci",
    "yarn check",
    "venv",
    "uv venv",
    "virtualenv",
    "cd",
    "corepack enable",
)
_TAKES_PATH = (
    "-e",
    "--editable",
    "-r",
    "--requirement",
    "-c",
    "--constraint",
    "-f",
    "--find-links",
    "-p",
    "--python",
)


def is_manifest(path: str) -> bool:
    """Return whether the file declares dependencies, locks them or sets up their installer."""
    return posixpath.basename(path) in _INPUTS or bool(_REQUIREMENTS.search(path))


def install_id(tree: Tree, setup: str | None) -> str:
    """Return a digest that changes when the project must be installed again."""
    inputs = []
    for path in install_inputs(tree):
        if _PROSE.search(path):
            # A build needs its readme and licence to be there, whatever they say.
            inputs.append((path, ""))
        else:
            inputs.append((path, tree.blobs[path]))
    return sha256(ascii([inputs, setup]).encode()).hexdigest()


def install_inputs(tree: Tree) -> list[str]:
    """Return the tracked paths whose change means installing again."""
    root = Folder.root_of(tree)
    found = set()
    for path in root.files:
        parent, _, name = path.rpartition("/")
        is_requirements = name.endswith((".txt", ".in")) and _REQUIREMENTS.search(path)
        if name in _INPUTS or is_requirements or _OTHER_INPUT.search(path):
            found.add(path)
        if name in ("pyproject.toml", "setup.cfg", "setup.py"):
            found.update(_read_by_build(root.at(parent), name, tree))
        if "node_modules/" in path:
            continue

        # An install also copies the local packages that a manifest names.
        if is_requirements:
            copied = _copied_by_pip(root.at(parent), name)
        elif name == "package.json":
            copied = _copied_by_node(root.at(parent))
        elif name == "pyproject.toml":
            copied = _copied_by_python(root.at(parent))
        else:
            continue
        for source in copied:
            if source.path in tree.blobs:
                found.add(source.path)
            else:
                found.update(map(source.locate, source.files))
    return sorted(found)


def _read_by_build(project: Folder, name: str, tree: Tree) -> list[str]:
    """Return the files that a Python project's metadata comes from, such as its readme."""
    text = project.text(name)
    if name == "pyproject.toml":
        backends = [
            pyproject(project, "tool", backend)
            for backend in ("setuptools", "hatch", "pdm", "poetry", "flit")
        ]
        text = repr([pyproject(project, "project"), backends])

    words = set(re.findall(r"[\w./-]+", text))
    for module in re.findall(r"attr\W+([\w.]+)\.\w+", text):
        route = module.replace(".", "/")
        for stem in (route, f"src/{route}"):
            words |= {f"{stem}.py", f"{stem}/__init__.py"}
    return [path for path in map(project.locate, words) if path in tree.blobs]


def _copied_by_node(package: Folder) -> list[Folder]:
    """Return the local dependencies that installing this Node package copies, and does not link."""
    sources = []
    for field in DEPENDENCY_FIELDS:
        for rule in map(str, table(manifest(package), field).values()):
            if rule.startswith(("file:", ".")):
                sources.append(package.at(rule.removeprefix("file:")))
    if not sources:
        return []
    root = workspace_root(package)
    # npm links a folder, and the other managers copy it.
    links = root.has("package-lock.json") and "install-links" not in root.text(".npmrc")
    return [source for source in sources if not (links and source.files)]


def _copied_by_python(project: Folder) -> list[Folder]:
    """Return the path dependencies that uv or Poetry copies, since they are not editable."""
    poetry = pyproject(project, "tool", "poetry")
    tables = [pyproject(project, "tool", "uv", "sources"), table(poetry, "dependencies")]
    tables += [table(poetry, "dev-dependencies")]
    tables += [table(group, "dependencies") for group in table(poetry, "group").values()]
    rules: list[dict[str, Any]] = []
    for named in tables:
        for value in named.values():
            alternatives = value if isinstance(value, list) else [value]
            rules += map(table, alternatives)

    copied = [
        rule
        for rule in rules
        if "path" in rule and not (rule.get("editable") or rule.get("develop"))
    ]
    return [project.at(str(rule["path"])) for rule in copied]


def _copied_by_pip(folder: Folder, name: str) -> list[Folder]:
    """Return the files that a requirements file includes, and the local packages that it names.

    pip looks for an included file beside this one, and for a package from the folder that it
    runs in.
    """
    project = folder
    if posixpath.basename(folder.path) == "requirements":
        project = folder.at("..")

    copied = []
    for flag, included, package in _LOCAL_REQUIREMENT.findall(folder.text(name)):
        if flag:
            copied.append(folder.at(included))
        else:
            copied.append(project.at(package))
    return copied


def is_plain_install(command: str) -> bool:
    """Return whether the command only installs dependencies.

    Such a command need not run again while they stay the same.
    """
    steps, separators = _parse(command)
    if not steps or separators - set("&();\n") or re.search(r"`|\$\(|(?<!&)&(?!&)", command):
        return False
    return all(_is_plain(step) for step in steps)


def installs_python(command: str) -> bool:
    """Return whether the command installs a Python project's dependencies.

    One that only builds on those that are there does not count.
    """
    steps, _ = _parse(command)
    return any(
        _starts(step, _PYTHON_INSTALLS)
        and not {"--no-deps", "--no-build-isolation", "--only-root"} & set(step)
        for step in steps
    )


def _is_plain(step: list[str]) -> bool:
    """Return whether one simple command only installs dependencies, or prepares for that."""
    if step[0] in (".", "source"):
        return step[-1].endswith("/activate")
    if step[0] == "yarn" and all(word.startswith("-") for word in step[1:]):
        return True
    if not _starts(step, _PLAIN) or "--no-editable" in step:
        return False
    if step[0] != "pip":
        return True
    # A package that is given by its path is copied, so it goes stale with any change to its source.
    given = [word for before, word in pairwise(step[1:]) if before not in _TAKES_PATH]
    paths = [
        word
        for word in given
        if not word.startswith(("-", "http", "git+")) and re.search(r"^\.|/|\$", word)
    ]
    return not paths


def _starts(step: list[str], commands: tuple[str, ...]) -> bool:
    """Return whether the first word, or the first two, are one of these commands."""
    return step[0] in commands or " ".join(step[:2]) in commands


def _parse(command: str) -> tuple[list[list[str]], set[str]]:
    """Return the simple commands of a script, and the characters that separate them."""
    lexer = shlex.shlex(
        command.replace("\\\n", " "), posix=True, punctuation_chars="".join(_SEPARATORS)
    )
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        words = list(lexer)
    except ValueError:
        return [], set()
    steps: list[list[str]] = [[]]
    separators: set[str] = set()
    for word in words:
        if word and set(word) <= _SEPARATORS:
            separators.update(word)
            steps.append([])
        else:
            steps[-1].append(word)
    return [step for step in map(_bare, steps) if step], separators


def _bare(words: list[str]) -> list[str]:
    """Return the tool and its arguments, however the tool was started.

    For example, `.venv/bin/python -m pip` and `uv pip` both become `pip`.
    """
    while words and (words[0] in ("env", "-u", "corepack") or _ASSIGNMENT.match(words[0])):
        if words[:2] == ["corepack", "enable"]:
            break
        words = words[2:] if words[0] == "-u" else words[1:]
    if not words:
        return []

    program = posixpath.basename(words[0])
    arguments = words[1:]
    if _PYTHON.fullmatch(program) and arguments[:1] == ["-m"]:
        return _bare(arguments[1:])
    if program == "uv" and arguments[:1] == ["pip"]:
        return _bare(arguments)
    while arguments[:1] in (["-q"], ["--quiet"]):
        arguments = arguments[1:]
    if _PIP.fullmatch(program):
        program = "pip"
    return [program, *arguments]
