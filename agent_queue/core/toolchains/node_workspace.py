"""Reads Node packages, and how those of a workspace depend on each other."""

import posixpath
from collections.abc import Iterable
from typing import Any

import yaml

from agent_queue.core.toolchains.folder import Folder, matches, strings, table

DEPENDENCY_FIELDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def manifest(package: Folder) -> dict[str, Any]:
    return package.data("package.json")


def scripts(package: Folder) -> dict[str, str]:
    """Return the scripts of the package's `package.json`, by name."""
    return {
        name: text
        for name, text in table(manifest(package), "scripts").items()
        if isinstance(text, str)
    }


def workspace_root(package: Folder) -> Folder:
    """Return the workspace that lists this package, or else the package itself."""
    for parent in package.parents():
        if matches(parent.route_to(package), _globs(parent)):
            return parent
    return package


def members(root: Folder) -> list[Folder]:
    """Return the packages of the workspace in this folder, or none if it is no workspace."""
    globs = _globs(root)
    if not globs:
        return []
    globs = [*globs, "!**/node_modules/**"]
    return [
        package
        for package in root.holding("package.json")
        if matches(root.route_to(package), globs)
    ]


def with_dependencies(packages: Iterable[Folder], root: Folder) -> dict[Folder, list[Folder]]:
    """Return these packages and the members that they need, each with its direct needs.

    A package comes after those that it needs, so this is an order in which to build them.
    """
    by_name = {str(manifest(member).get("name")): member for member in members(root)}
    needs: dict[Folder, list[Folder]] = {}
    ordered: dict[Folder, list[Folder]] = {}
    pending = list(packages)[::-1]
    while pending:
        package = pending[-1]
        if package in needs:
            ordered.setdefault(pending.pop(), needs[package])
            continue
        names = [name for field in DEPENDENCY_FIELDS for name in table(manifest(package), field)]
        needs[package] = [by_name[name] for name in names if name in by_name]
        pending += [needed for needed in needs[package] if needed not in needs]
    return ordered


def output_folders(package: Folder) -> set[str]:
    """Return the top folders of the entry points that are not tracked, and so must be built."""
    entries = []
    pending = [manifest(package).get(field) for field in ("main", "module", "exports", "bin")]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            entries.append(posixpath.normpath(value))
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
    return {entry.split("/")[0] for entry in entries if not _is_tracked(package, entry)}


def _is_tracked(package: Folder, entry: str) -> bool:
    """Return whether an entry point, which may be a pattern, leads to tracked files."""
    if "*" in entry:
        return bool(package.at(posixpath.dirname(entry.partition("*")[0])).files)
    return package.has(entry, f"{entry}.js", f"{entry}/index.js")


def _globs(root: Folder) -> list[str]:
    """Return the globs by which a workspace lists its members."""
    if root.has("pnpm-workspace.yaml"):
        try:
            return strings(table(yaml.safe_load(root.text("pnpm-workspace.yaml"))).get("packages"))
        except (yaml.YAMLError, ValueError, RecursionError):
            return []
    declared = manifest(root).get("workspaces")
    return strings(declared) or strings(table(declared).get("packages"))
