"""Go modules and workspaces."""

import re

from agent_queue.core.toolchains.commands import chain, run_in
from agent_queue.core.toolchains.folder import Folder, is_aside
from agent_queue.core.toolchains.recipe import Recipe


def recipe(folder: Folder) -> Recipe:
    if not folder.has("go.mod", "go.work"):
        return Recipe()
    workspace = next((place for place in (folder, *folder.parents()) if place.has("go.work")), None)
    used = _used_modules(workspace) if workspace else set()

    # `./...` stops at a nested module, so each is tested from its own folder.
    nested = [
        module
        for module in folder.holding("go.mod")
        if module in used or not is_aside(folder.route_to(module))
    ]
    modules = [folder, *nested] if folder.has("go.mod") else nested
    with_code = _modules_with_code(folder)
    checks = []
    for module in modules:
        if module in with_code:
            prefix = "GOWORK=off " if workspace and module not in used else ""
            checks.append(run_in(module, f"{prefix}go test ./...", folder))
    return Recipe(chain(checks), programs=("go",)) if checks else Recipe()


def _used_modules(workspace: Folder) -> set[Folder]:
    text = re.sub(r"//.*", "", workspace.text("go.work"))
    directives = re.findall(r"^\s*use\b[ \t]*(\([^)]*\)|.*)", text, re.MULTILINE)
    routes = re.findall(r'"[^"]+"|[^\s()]+', " ".join(directives))
    return {workspace.at(route.strip('"')) for route in routes}


def _modules_with_code(folder: Folder) -> set[Folder]:
    """`go test` fails in a module with no package, such as one that only pins tools."""
    packages = {
        folder.at(f"{path}/..")
        for path in folder.files
        if path.endswith(".go") and path[-9:] != "/tools.go"
    }
    modules = set()
    for package in packages:
        modules.add(
            next((place for place in (package, *package.parents()) if place.has("go.mod")), folder)
        )
    return modules
