"""Cargo packages and workspaces."""

from agent_queue.core.toolchains.commands import ignore_prefix
from agent_queue.core.toolchains.folder import Folder, matches, strings, table
from agent_queue.core.toolchains.recipe import Recipe

_CACHES = ("deps", "build", ".fingerprint", "incremental")
_HASH = "?" * 16


def recipe(folder: Folder) -> Recipe:
    if not folder.has("Cargo.toml"):
        return Recipe()
    root = _workspace_root(folder)
    check = "cargo test"
    if "workspace" in folder.data("Cargo.toml"):
        check += " --workspace"  # else a root package is tested alone
    if root.has("Cargo.lock"):
        check += " --locked"
    return Recipe(check, keep=_compiled_dependencies(root), programs=("cargo",))


def _workspace_root(folder: Folder) -> Folder:
    for place in (folder, *folder.parents()):
        manifest = place.data("Cargo.toml")
        if "workspace" in manifest:
            excluded = [
                f"{route}/**" for route in strings(table(manifest, "workspace").get("exclude"))
            ]
            return folder if matches(place.route_to(folder), excluded) else place
    return folder


def _compiled_dependencies(root: Folder) -> tuple[str, ...]:
    """Cargo judges local crates by modification times and never empties an OUT_DIR, so they are built again."""
    top = (root, *root.parents())[-1]
    names = {table(crate.data("Cargo.toml"), "package").get("name") for crate in _named_crates(top)}
    debug = f"{ignore_prefix(root)}target/debug"
    kept = [f"{debug}/{cache}/*" for cache in _CACHES]
    return (*kept, *sorted(f"!{debug}/*/{name}-{_HASH}" for name in names))


def _named_crates(top: Folder) -> list[Folder]:
    crates = [top, *top.holding("Cargo.toml")]
    return [
        crate
        for crate in crates
        if isinstance(table(crate.data("Cargo.toml"), "package").get("name"), str)
    ]
