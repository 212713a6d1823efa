"""Guesses how a Cargo package or workspace is tested."""

from agent_queue.core.toolchains.commands import ignore_prefix
from agent_queue.core.toolchains.folder import Folder, matches, strings, table
from agent_queue.core.toolchains.recipe import Recipe

_CACHES = ("deps", "build", ".fingerprint", "incremental")
_HASH = "?" * 16


def recipe(folder: Folder) -> Recipe:
    """Return how to test the Cargo package in this folder, or an empty recipe if it has none."""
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
    """Return the root of the Cargo workspace that the crate is in, or else its own folder."""
    for place in (folder, *folder.parents()):
        manifest = place.data("Cargo.toml")
        if "workspace" not in manifest:
            continue
        excluded = strings(table(manifest, "workspace").get("exclude"))
        if matches(place.route_to(folder), [f"{route}/**" for route in excluded]):
            return folder
        return place
    return folder


def _compiled_dependencies(root: Folder) -> tuple[str, ...]:
    """Return gitignore lines for the compiled dependencies that are kept between checks.

    The repository's own crates are built again, since Cargo judges them by modification times and
    never empties an OUT_DIR.
    """
    top = (root, *root.parents())[-1]
    names = _crate_names(top)
    debug = f"{ignore_prefix(root)}target/debug"
    kept = [f"{debug}/{cache}/*" for cache in _CACHES]
    return (*kept, *sorted(f"!{debug}/*/{name}-{_HASH}" for name in names))


def _crate_names(top: Folder) -> set[str]:
    """Return the names of all the crates at or below this folder."""
    crates = [top, *top.holding("Cargo.toml")]
    names = [table(crate.data("Cargo.toml"), "package").get("name") for crate in crates]
    return set(strings(names))
