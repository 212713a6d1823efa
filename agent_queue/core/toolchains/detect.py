"""The commands that install and test a folder, from its tracked files."""

import re

from agent_queue.core.toolchains import cargo, go, jvm, make, node, python
from agent_queue.core.toolchains.commands import combined, moved
from agent_queue.core.toolchains.folder import Folder, is_aside
from agent_queue.core.toolchains.recipe import Recipe, Tree

_SCRIPTS = ("scripts/test", "script/test")
_DEEPEST_PROJECT = 3
_SIGN_OF_PROJECT = re.compile(
    r"(tests?|scripts?|requirements.*|.*\.(toml|ini|cfg)|setup\.py|package\.json|pnpm-workspace\.yaml"
    r"|go\.(mod|work)|.*gradle(w|\.kts)?|pom\.xml|mix\.exs|(GNUm|[Mm])akefile)"
)


def detect(tree: Tree, folder: str = "") -> Recipe:
    here = Folder.root_of(tree).at(folder)
    return combined([moved(recipe, place, here) for place, recipe in _projects(here).items()])


def projects(tree: Tree, folder: str) -> dict[str, Recipe]:
    """Return the parts of `detect` by their folders, each with commands that start in its own folder."""
    return {
        place.path: recipe for place, recipe in _projects(Folder.root_of(tree).at(folder)).items()
    }


def inner_projects(tree: Tree, folder: str) -> dict[str, Recipe]:
    """Return the projects below this one whose tests its own recipe does not run, such as a service's front end."""
    here = Folder.root_of(tree).at(folder)
    own = _projects(here)
    scripts = "".join(here.text(name) for name in (*_SCRIPTS, "Makefile"))

    def is_covered(place: Folder, inner: Recipe) -> bool:
        if set(inner.programs) - {"make"} <= set(own[here].programs) or node.has_only_browser_tests(
            place
        ):
            return True
        return _covers(here, own[here], inner) and here.route_to(place) in scripts

    below = _recipes_below(here).items()
    return {
        place.path: each
        for place, each in below
        if place not in own and not is_covered(place, each)
    }


def _projects(here: Folder) -> dict[Folder, Recipe]:
    own = _own_recipe(here)
    has_only_loose_tests = not own.setup and own == python.recipe(here)
    if own.check and not has_only_loose_tests:
        return {here: own}
    return {here: own} | _recipes_below(here)


def project_folder(tree: Tree, folder: str) -> str:
    """The nearest folder at or above this one that has a check of its own."""
    here = Folder.root_of(tree).at(folder)
    return next((place.path for place in (here, *here.parents()) if _own_recipe(place).check), "")


def _own_recipe(folder: Folder) -> Recipe:
    for_python = python.recipe(folder)
    others = [
        node.recipe(folder),
        cargo.recipe(folder),
        go.recipe(folder),
        jvm.recipe(folder),
        _mix(folder),
    ]
    found = [for_python, *others]
    # A manifest that only brings a formatter, say, must not make the tests depend on its installer.
    with_tests = [recipe for recipe in found if recipe.check]
    if len(with_tests) > 1 and node.has_only_browser_tests(
        folder
    ):  # they need the whole application to be up
        with_tests = [
            each._replace(check=None) if each is others[0] else each for each in with_tests
        ]
    tested = combined(with_tests)
    whole = combined(found)

    script = next((name for name in _SCRIPTS if folder.has(name)), None)
    if script:
        # Only the script knows which test runners it needs.
        programs = combined([recipe for recipe in found if recipe.setup]).programs
        return whole._replace(check=python.activated(folder, script), programs=programs)

    # Without a manifest, Python tests may well need something that the Makefile builds.
    is_declared = for_python.setup or any(recipe.check for recipe in others)
    if tested.check and is_declared:
        return tested
    target = make.check(folder)
    if target:
        return whole._replace(
            check=python.activated(folder, target), programs=(*whole.programs, "make")
        )
    return whole


def _mix(folder: Folder) -> Recipe:
    return Recipe("mix test", programs=("mix",)) if folder.has("mix.exs") else Recipe()


def _recipes_below(here: Folder) -> dict[Folder, Recipe]:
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
    """Asking every toolchain about every folder would take seconds in a large repository."""
    routes = set()
    for path in here.files:
        parts = path.split("/")
        for depth, name in enumerate(parts[1 : _DEEPEST_PROJECT + 1], start=1):
            if _SIGN_OF_PROJECT.fullmatch(name):
                routes.add("/".join(parts[:depth]))
    return sorted(routes)


def _covers(folder: Folder, outer: Recipe, inner: Recipe) -> bool:
    """A toolchain answers for its own kind of project further down, and a script or Makefile for every kind."""
    if folder.has(*_SCRIPTS) or "make" in outer.programs + inner.programs:
        return True
    return set(inner.programs) <= set(outer.programs)
