"""Guesses how Go modules and workspaces are tested."""

import re

from agent_queue.core.toolchains.commands import chain, run_in
from agent_queue.core.toolchains.folder import Folder, is_aside
from agent_queue.core.toolchains.recipe import Recipe


def recipe(folder: Folder) -> Recipe:
    """Return how to test the Go modules at and below this folder, or an empty recipe."""
    if not folder.has("go.mod", "go.work"):
        return Recipe()
    workspace = folder.nearest_with("go.work")
    used = _used_modules(workspace) if workspace else set()

    # `./...` stops at a nested module, so each is tested from its own folder.
    modules = [
        module
        for module in folder.holding("go.mod")
        if module in used or not is_aside(folder.route_to(module))
    ]
    if folder.has("go.mod"):
        modules.insert(0, folder)

    with_code = _modules_with_code(folder)
    checks = []
    for module in modules:
        if module not in with_code:
            continue
        command = "go test ./..."
        if workspace and module not in used:
            command = f"GOWORK=off {command}"
        checks.append(run_in(module, command, folder))

    if not checks:
        return Recipe()
    return Recipe(chain(checks), programs=("go",))


def _used_modules(workspace: Folder) -> set[Folder]:
    """Return the modules that the `use` directives of `go.work` name."""
    text = re.sub(r"//.*", "", workspace.text("go.work"))
    directives = re.findall(r"^\s*use\b[ \t]*(\([^)]*\)|.*)", text, re.MULTILINE)
    routes = re.findall(r'"[^"]+"|[^\s()]+', " ".join(directives))
    return {workspace.at(route.strip('"')) for route in routes}


def _modules_with_code(folder: Folder) -> set[Folder]:
    """Return the modules that have a package.

    `go test` fails in a module with none, such as one that only pins tools.
    """
    packages = {
        folder.at(f"{path}/..")
        for path in folder.files
        if path.endswith(".go") and not path.endswith("/tools.go")
    }
    return {package.nearest_with("go.mod") or folder for package in packages}
