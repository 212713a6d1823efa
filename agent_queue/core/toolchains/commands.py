"""Joins shell commands, and the recipes that hold them."""

import re
import shlex
from collections.abc import Iterable, Sequence

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.recipe import Recipe


def chain(commands: Iterable[str | None]) -> str | None:
    """Join the commands with `&&`, less empty and repeated ones. Return None if none is left."""
    return " && ".join(dict.fromkeys(filter(None, commands))) or None


def run_in(there: Folder, command: str | None, here: Folder) -> str | None:
    """Return a command that is started in the folder `here` and runs this one in `there`."""
    if not command or there is here:
        return command
    route = here.route_to(there)
    if route.startswith("-"):
        route = f"./{route}"
    return f"(cd {shlex.quote(route)} && {command})"


def moved(recipe: Recipe, there: Folder, here: Folder) -> Recipe:
    """Return the recipe of the folder `there`, with commands that can be started in `here`."""
    return recipe._replace(
        check=run_in(there, recipe.check, here),
        setup=run_in(there, recipe.setup, here),
        rebuild=run_in(there, recipe.rebuild, here),
    )


def combined(recipes: Sequence[Recipe]) -> Recipe:
    """Return one recipe that does all that these do, in their order."""
    return Recipe(
        check=chain(recipe.check for recipe in recipes),
        setup=chain(recipe.setup for recipe in recipes),
        rebuild=chain(recipe.rebuild for recipe in recipes),
        always_rebuild=any(recipe.always_rebuild for recipe in recipes),
        keep=tuple(dict.fromkeys(line for recipe in recipes for line in recipe.keep)),
        programs=tuple(dict.fromkeys(program for recipe in recipes for program in recipe.programs)),
    )


def ignore_prefix(folder: Folder) -> str:
    """Return the start of a gitignore line that applies to this folder alone."""
    escaped = re.sub(r"([\\*?\[])", r"\\\1", folder.path)
    return f"/{escaped}/" if escaped else "/"
