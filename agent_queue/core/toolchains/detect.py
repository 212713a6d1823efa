"""Guesses the commands that install and test a folder, from its tracked files."""

import re

from agent_queue.core.toolchains import cargo, go, jvm, make, node, python
from agent_queue.core.toolchains.commands import combined, moved
from agent_queue.core.toolchains.folder import Folder, is_aside
from agent_queue.core.toolchains.recipe import Recipe, Tree

_SCRIPTS = ("scripts/test", "script/test")
_DEEPEST_PROJECT = 3
_SIGN_OF_PROJECT = re.compile(
    r"(tests?|scripts?|requirements.*|.*\.(toml|ini|cfg)|setup\.py|package\.json"
    r"|pnpm-workspace\.yaml|go\.(mod|work)|.*gradle(w|\.kts)?|pom\.xml|mix\.exs|(GNUm|[Mm])akefile)"
)


def detect(tree: Tree, folder: str = "") -> Recipe:
    """Return one recipe that installs and tests the folder, or the projects below it."""
    here = Folder.root_of(tree).at(folder)
    return combined([moved(recipe, place, here) for place, recipe in _projects(here).items()])


def projects(tree: Tree, folder: str) -> dict[str, Recipe]:
    """Return the parts of `detect` by their folders, each with commands that start there."""
    here = Folder.root_of(tree).at(folder)
    return {place.path: recipe for place, recipe in _projects(here).items()}


def inner_projects(tree: Tree, folder: str) -> dict[str, Recipe]:
    """Return the projects below this one whose tests its own recipe does not run.

    A service's front end is an example.
    """
    here = Folder.root_of(tree).at(folder)
    own = _projects(here)
    scripts = "".join(here.text(name) for name in (*_SCRIPTS, "Makefile"))

    def is_covered(place: Folder, inner: Recipe) -> bool:
        if set(inner.programs) - {"make"} <= set(own[here].programs):
            return True
        if node.has_only_browser_tests(place):
            return True
        return _covers(here, own[here], inner) and here.route_to(place) in scripts

    below = _recipes_below(here).items()
    return {
        place.path: each
        for place, each in below
        if place not in own and not is_covered(place, each)
    }


def _projects(here: Folder) -> dict[Folder, Recipe]:
    """Return the folder's recipe, and those below it if it is no tested project itself."""
    own = _own_recipe(here)
    has_only_loose_tests = not own.setup and own == python.recipe(here)
    if own.check and not has_only_loose_tests:
        return {here: own}
    return {here: own} | _recipes_below(here)


def project_folder(tree: Tree, folder: str) -> str:
    """Return the nearest folder at or above this one that has a check, or else the root."""
    here = Folder.root_of(tree).at(folder)
    for place in (here, *here.parents()):
        if _own_recipe(place).check:
            return place.path
    return ""


def _own_recipe(folder: Folder) -> Recipe:
    """Return the recipe for the project in this very folder.

    Its check is its own test script, or else its toolchains' tests, or else a Makefile's target.
    """
    for_python = python.recipe(folder)
    for_node = node.recipe(folder)
    others = [
        for_node,
        cargo.recipe(folder),
        go.recipe(folder),
        jvm.recipe(folder),
        _elixir_recipe(folder),
    ]
    found = [for_python, *others]
    whole = combined(found)

    for script in _SCRIPTS:
        if folder.has(script):
            # Only the script knows which test runners it needs.
            programs = combined([recipe for recipe in found if recipe.setup]).programs
            return whole._replace(check=python.activated(folder, script), programs=programs)

    # A manifest that only brings a formatter, say, must not make the tests depend on its installer.
    with_tests = [recipe for recipe in found if recipe.check]
    if len(with_tests) > 1 and node.has_only_browser_tests(folder):
        # Browser tests need the whole application to be up.
        with_tests = [
            each._replace(check=None) if each is for_node else each for each in with_tests
        ]
    tested = combined(with_tests)

    # Without a manifest, Python tests may well need something that the Makefile builds.
    is_declared = for_python.setup or any(recipe.check for recipe in others)
    if tested.check and is_declared:
        return tested

    if target := make.check(folder):
        check = python.activated(folder, target)
        return whole._replace(check=check, programs=(*whole.programs, "make"))
    return whole


def _elixir_recipe(folder: Folder) -> Recipe:
    """Return how to test the Elixir project in this folder, or an empty recipe if it has none."""
    if not folder.has("mix.exs"):
        return Recipe()
    return Recipe("mix test", programs=("mix",))


def _recipes_below(here: Folder) -> dict[Folder, Recipe]:
    """Return the tested projects below this folder, less those that an outer one covers."""
    found: dict[Folder, Recipe] = {}
    for route in _likely_projects(here):
        folder = here.at(route)
        if is_aside(route) or route.split("/")[0] in ("test", "tests"):
            continue
        recipe = _own_recipe(folder)
        outer = [parent for parent in folder.parents() if parent in found]
        if recipe.check and not any(_covers(parent, found[parent], recipe) for parent in outer):
            found[folder] = recipe
    return found


def _likely_projects(here: Folder) -> list[str]:
    """Return the subfolders whose file names suggest a project.

    Asking every toolchain about every folder would take seconds in a large repository.
    """
    routes = set()
    for path in here.files:
        parts = path.split("/")
        for depth, name in enumerate(parts[1 : _DEEPEST_PROJECT + 1], start=1):
            if _SIGN_OF_PROJECT.fullmatch(name):
                routes.add("/".join(parts[:depth]))
    return sorted(routes)


def _covers(folder: Folder, outer: Recipe, inner: Recipe) -> bool:
    """Return whether the outer recipe, of this folder, also tests a project further down.

    A toolchain answers for its own kind of project, and a script or Makefile for every kind.
    """
    if folder.has(*_SCRIPTS) or "make" in outer.programs + inner.programs:
        return True
    return set(inner.programs) <= set(outer.programs)
