"""Says how a lock file is made again by its own tool, and what that tool starts from."""

import posixpath
import re
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from agent_queue.core.conflicts import keyed, splitting
from agent_queue.core.conflicts.keyed import Keys, Table


class Tool(NamedTuple):
    manifest: str
    command: str  # which runs no install script, and upgrades nothing that still fits


_NPM = Tool("package.json", "npm install --package-lock-only --ignore-scripts --no-audit --no-fund")
_BERRY = Tool("package.json", "yarn install --mode=update-lockfile --no-immutable")
# Without --force, Yarn 1 does not write a lock file that is good enough, and our layout would stay.
_YARN = "YARN_IGNORE_SCRIPTS=true yarn install --force --ignore-scripts --ignore-engines"
# Before version 2, Poetry upgrades everything unless it gets a flag that later versions refuse.
_POETRY = "poetry lock --no-interaction $(poetry lock --help | grep -o -e --no-update | head -n 1)"
# We take only go.sum, so a tidy one is right only if go.mod was tidy too.
_GO = (
    "{ go mod tidy && git diff --quiet -- go.mod; } || "
    "{ git checkout -q -- go.mod go.sum && go mod download; }"
)
_TOOLS = {
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": Tool(
        "package.json", "pnpm install --lockfile-only --ignore-scripts --no-frozen-lockfile"
    ),
    "yarn.lock": Tool("package.json", _YARN),
    "uv.lock": Tool("pyproject.toml", "env -u UV_FROZEN -u UV_LOCKED uv lock"),
    "poetry.lock": Tool("pyproject.toml", _POETRY),
    # This keeps the version of every package that is not the workspace's own.
    "Cargo.lock": Tool("Cargo.toml", "cargo update --workspace"),
    "go.sum": Tool("go.mod", _GO),
}
# The files beside a lock file in which a project may name its registries.
SETTINGS = (
    ".npmrc",
    "pnpm-workspace.yaml",
    ".yarnrc",
    ".yarnrc.yml",
    "uv.toml",
    "poetry.toml",
    ".cargo/config.toml",
)
# How deep the packages lie in these parts of pnpm's lock file. Elsewhere it is two levels.
_PNPM_DEPTHS: dict[Keys, int] = {("importers",): 4, ("catalogs",): 3}
_ADDRESS = re.compile(r"""(\w+://[^/\s"']+)[^\s"'?]*(\?[^\s"'#]+)?|registry = "([^":]+)\"""")


def is_lock_file(path: str) -> bool:
    """Return whether this is a lock file that we can have made again."""
    return posixpath.basename(path) in _TOOLS


def tool_for(path: str, text: str) -> Tool:
    """Return the tool that made this lock file."""
    name = posixpath.basename(path)
    if name == "yarn.lock" and re.search(r"(?m)^__metadata:", text):
        return _BERRY
    return _TOOLS[name]


def starting_points(path: str, base: str, ours: str, theirs: str) -> list[str]:
    """Return the texts from which the tool may start, the better one first.

    That is our lock file with the versions that only they have locked. It need not be consistent,
    since the tool mends and prunes it. A tool that refuses it gets ours as it is.
    """
    name = posixpath.basename(path)
    if name == "go.sum":
        # A checksum that either side has recorded must be verified, and not be fetched anew.
        return ["".join(f"{line}\n" for line in _go_sums(ours, theirs))]

    form = keyed.Format(partial(_split, name), partial(_settle, name), is_draft=True)
    old, first, second = (text.replace("\r\n", "\n") for text in (base, ours, theirs))
    with suppress(ValueError):
        both = keyed.merge(form, old, first, second)
        if both != first and "\r\n" in ours:
            return [both.replace("\n", "\r\n"), ours]
        if both != first:
            return [both, ours]
    return [ours]


def _go_sums(ours: str, theirs: str) -> list[str]:
    """Return the lines of both sides, by module and then by version."""

    def order(line: str) -> tuple[str, list[int], str]:
        module, _, rest = line.partition(" ")
        numbers = re.findall(r"\d+", re.split(r"[-+/ ]", rest)[0])
        return module, [int(number) for number in numbers], rest

    return sorted({*ours.splitlines(), *theirs.splitlines()} - {""}, key=order)


def _split(name: str, keys: Keys, text: str) -> Table | None:
    """Cut a lock file into its packages. Return None for one package."""
    if name.endswith(".json"):
        if keys in ((), ("packages",), ("dependencies",)):
            return splitting.json_object(text)
    elif name == "pnpm-lock.yaml":
        if len(keys) < _PNPM_DEPTHS.get(keys[:1], 2) and text.count("\n") > 1:
            return splitting.indented(text, has_head=bool(keys))
    elif name == "yarn.lock" and not keys:
        return splitting.indented(text, has_head=False)
    elif not keys:
        return splitting.toml_packages(text)
    return None


def _settle(name: str, _keys: Keys, base: str, ours: str, theirs: str) -> str:
    """Return our entry for a package, unless only they have moved it to another version."""
    if ours != base:
        return ours
    # With our entry for the project itself, uv sees that it has work to do.
    if name == "uv.lock" and _versions(ours) == _versions(theirs):
        return ours
    return theirs


def _versions(package: str) -> list[str]:
    return re.findall(r"(?m)^(?:version|source) = .*", package)


def has_new_address(made: str, known: list[str]) -> bool:
    """Return whether a lock file names a host, a login or a query that no known text has.

    A tool writes down the mirror that this machine is set up to use, which others must not get.
    """
    return bool(_addresses(made) - _addresses("\n".join(known)))


def _addresses(text: str) -> set[str]:
    return {part for found in _ADDRESS.findall(text) for part in found if part}
