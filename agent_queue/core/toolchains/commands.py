"""Joining shell commands, and the recipes that hold them."""

import re
import shlex
from collections.abc import Iterable, Sequence

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.recipe import Recipe


def chain(commands: Iterable[str | None]) -> str | None:
    return " && ".join(dict.fromkeys(filter(None, commands))) or None


def run_in(there: Folder, command: str | None, here: Folder) -> str | None:
    """The command that, started `here`, runs this one `there`."""
    if not command or there is here:
        return command
    route = here.route_to(there)
    return f"(cd {shlex.quote(f'./{route}' if route.startswith('-') else route)} && {command})"


def moved(recipe: Recipe, there: Folder, here: Folder) -> Recipe:
    return recipe._replace(
        check=run_in(there, recipe.check, here),
        setup=run_in(there, recipe.setup, here),
        rebuild=run_in(there, recipe.rebuild, here),
    )


def combined(recipes: Sequence[Recipe]) -> Recipe:
    return Recipe(
        check=chain(recipe.check for recipe in recipes),
        setup=chain(recipe.setup for recipe in recipes),
        rebuild=chain(recipe.rebuild for recipe in recipes),
        always_rebuild=any(recipe.always_rebuild for recipe in recipes),
        keep=tuple(dict.fromkeys(line for recipe in recipes for line in recipe.keep)),
        programs=tuple(dict.fromkeys(program for recipe in recipes for program in recipe.programs)),
    )


def ignore_prefix(folder: Folder) -> str:
    """How a gitignore line starts that holds in this folder alone."""
    escaped = re.sub(r"([\\*?\[])", r"\\\1", folder.path)
    return f"/{escaped}/" if escaped else "/"
