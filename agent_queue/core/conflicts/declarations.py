"""Reads which dependencies a manifest declares."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from agent_queue.core.conflicts import splitting
from agent_queue.core.conflicts.keyed import Unmergeable
from agent_queue.core.toolchains.node_workspace import DEPENDENCY_FIELDS

# For each manifest, the dotted names of the tables and arrays that hold dependencies.
TABLES = {
    "package.json": re.compile(
        "|".join(DEPENDENCY_FIELDS) + r"|(peerD|d)ependenciesMeta|resolutions|(pnpm\.)?overrides"
    ),
    "pnpm-workspace.yaml": re.compile(r"catalog|catalogs\.[^.]+|overrides"),
    "pyproject.toml": re.compile(
        r"project\.dependencies|(project\.optional-dependencies|dependency-groups)\.[^.]+"
        r"|tool\.uv\.(sources|(dev|constraint|override)-dependencies)"
        r"|tool\.poetry\.(dev-|group\.[^.]+\.)?dependencies"
    ),
    "Cargo.toml": re.compile(r"(workspace\.|target\..+\.)?(dev-|build-)?dependencies|patch\.[^.]+"),
    "go.mod": re.compile(r"require|replace|tool"),
}
_OPTIONS = ("features", "default-features", "extras", "optional")
_REQUIREMENT = re.compile(r"\s*([\w.-]*)\s*(?:\[[^\]]*\])?([^;]*)(.*)", re.DOTALL)


class Declaration(NamedTuple):
    table: str
    name: str
    version: str  # or the path or address that stands for one
    requirement: str = ""  # the whole item of a list, which may name one package several times


def is_manifest(path: str) -> bool:
    """Return whether this is a manifest whose dependencies are merged by key."""
    return posixpath.basename(path) in TABLES


def read(name: str, text: str) -> list[Declaration]:
    """Return what the manifest of this name declares. Raise ValueError if it is malformed."""
    if name == "go.mod":
        return list(_of_go(text))
    if name == "package.json":
        data = json.loads(text, object_pairs_hook=_without_repeats)
    elif name == "pnpm-workspace.yaml":
        data = _yaml(text)
    else:
        data = tomllib.loads(text)
    return list(_of_tables(name, "", data))


def requirement_key(item: object) -> str:
    """Return what an item of a Python dependency list is about: a package, under some condition."""
    if not isinstance(item, str):
        return str(item)
    name, _, marker = _REQUIREMENT.findall(item)[0]
    return f"{_python_name(name)} {marker}".strip()


def _python_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object. Node would let the second of two equal keys hide the first."""
    found = dict(pairs)
    if len(found) < len(pairs):
        raise Unmergeable
    return found


class _Loader(yaml.BaseLoader):
    """Reads each value as text, so that 1.10 is not 1.1, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        values = super().construct_mapping(node, deep)
        if len(values) < len(node.value):
            raise Unmergeable
        return values


def _yaml(text: str) -> object:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise Unmergeable from error


def _of_tables(manifest: str, table: str, value: object) -> Iterator[Declaration]:
    """Yield the declarations in and below the value that has this dotted name."""
    holds_dependencies = TABLES[manifest].fullmatch(table)
    if isinstance(value, list) and holds_dependencies:
        for item in value:
            if isinstance(item, str):
                name, version, _ = _REQUIREMENT.findall(item)[0]
                yield Declaration(table, _python_name(name), re.sub(r"[\s()]", "", version), item)
    if not isinstance(value, dict):
        return

    for key, inner in value.items():
        if not holds_dependencies:
            yield from _of_tables(manifest, f"{table}.{key}".removeprefix("."), inner)
            continue
        if manifest == "pyproject.toml":
            key = _python_name(key)
        yield Declaration(table, key, _version(inner))


def _version(value: object) -> str:
    """Return the version that a table's entry asks for, or else where it takes the package from."""
    if not isinstance(value, dict):
        return str(value)
    if "version" in value:
        return str(value["version"])
    source = {key: inner for key, inner in value.items() if key not in _OPTIONS}
    return json.dumps(source, sort_keys=True, default=str)


def _of_go(text: str) -> Iterator[Declaration]:
    """Yield the declarations of a go.mod."""
    for key, directive in splitting.go_directives(text).entries.items():
        verb = key.partition(" ")[0]
        if not TABLES["go.mod"].fullmatch(verb):
            continue
        for module, entry in splitting.go_block(directive.text).entries.items():
            version = entry.text.partition("//")[0].split()[-1]
            yield Declaration(verb, module, version)
