"""Decides which steps make up the check: the user's own, or else CI's and the guessed ones."""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from agent_queue.core.model.check import (
    CHEAPEST_FIRST,
    GUESSED,
    ONLY_STEP,
    Check,
    LeftOut,
    Step,
    in_folder,
    split_folder,
)
from agent_queue.core.model.record import replace
from agent_queue.core.text import listing, one_line, slug
from agent_queue.core.toolchains import detect, node
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.recipe import Tree


class FromCi(NamedTuple):
    """What the project's CI files come to."""

    steps: Sequence[Step] = ()
    left_out: Sequence[LeftOut] = ()
    databases: Sequence[str] = ()
    untested: Collection[str] = ()  # the folders in which it runs tests that no step stands for
    files: str = ""  # their digest


class Resolution(NamedTuple):
    """A check, with the steps that were found and are not part of it."""

    check: Check
    left_out: Sequence[LeftOut] = ()


def of_command(text: str) -> Check:
    """Return the check that is one script of the user's."""
    folder, command = split_folder(text)
    return Check((Step(ONLY_STEP, command, folder=folder),), folder)


def without_settings(tree: Tree, folder: str, ci: FromCi) -> Resolution:
    """Return the check for work in this folder: CI's steps, and its project's guessed tests."""
    project = detect.project_folder(tree, folder)
    from_ci = [step for step in ci.steps if not project or _bears_on(step, project)]
    steps = [*from_ci, *_guessed_steps(tree, project, from_ci, ci.untested)]
    names_elsewhere = [
        LeftOut(step.name, f"it is not for {project}") for step in ci.steps if step not in from_ci
    ]
    check = Check(tuple(_named_apart(steps)), project, guessed=True, ci_files=ci.files)
    left_out = [*ci.left_out, *names_elsewhere, *_projects_without_tools(tree, project)]
    return Resolution(check, left_out)


def of_named_steps(commands: Mapping[str, str], found: Resolution) -> Resolution:
    """Return the check that is made of the user's named commands.

    The steps of CI's that were found and that the user lacks are listed as left out.
    """
    if commands == as_settings(found.check):  # as `init` wrote them
        return found

    known = {step.name: step for step in found.check.steps}
    steps = [_users_step(name, line, known.get(name)) for name, line in commands.items()]

    lines = {step.line for step in steps}
    left_out = [each for each in found.left_out if each.name not in commands]
    for step in known.values():
        if step.is_from_ci and step.name not in commands and step.line not in lines:
            left_out.append(LeftOut(step.name, _why_not_the_users(step, lines)))

    places = {step.folder for step in steps}
    folder = places.pop() if len(places) == 1 else ""
    return Resolution(Check(tuple(steps), folder), left_out)


def _why_not_the_users(step: Step, lines: Iterable[str]) -> str:
    """Return why a step of CI's is left out. The user may run its tool with other arguments."""
    words = {posixpath.basename(word) for line in lines for word in line.split()}
    if step.name in words:
        return f"the `check` setting names it, but not as CI does: {one_line(step.line)}"
    return "the `check` setting does not have it"


def _users_step(name: str, line: str, original: Step | None) -> Step:
    """Return a step of the user's, with the installs and variables of a found one of its name."""
    folder, command = split_folder(line)
    step = Step(name, command, folder=folder)
    if original is None:
        return step
    if original.line == line:
        return replace(original, stands_in=False)
    return replace(step, kind=original.kind, env=original.env, installs=original.installs)


def as_settings(check: Check) -> dict[str, str]:
    """Return the check as the `check` setting holds it, with a command for each step's name."""
    return {step.name: step.line for step in check.steps if not step.stands_in}


def of_touched_projects(tree: Tree, check: Check, changed: Iterable[str]) -> list[Check]:
    """Return the checks of the other projects that the changed paths are in.

    Those projects may lie beside the check's folder or below it.
    """
    paths = list(changed)
    outside = {path.rpartition("/")[0] for path in paths if not _is_in(path, check.folder)}
    projects = {detect.project_folder(tree, folder) for folder in outside}
    tested = {step.folder for step in check.steps if step.kind == "tests"}
    for folder, recipe in detect.inner_projects(tree, check.folder).items():
        is_touched = any(_is_in(path, folder) for path in paths)
        if is_touched and folder not in tested and all(map(tree.is_installed, recipe.programs)):
            projects.add(folder)
    checks = (
        Check(tuple(_guessed_steps(tree, folder)), folder, guessed=True)
        for folder in sorted(projects)
    )
    return [each for each in checks if each.has_tests]


def _guessed_steps(
    tree: Tree, project: str, from_ci: Sequence[Step] = (), untested: Collection[str] = ()
) -> list[Step]:
    """Return steps for the tests that the project's files suggest, or else for its build.

    A step whose tests CI's steps already run is only a stand-in for those.
    """
    tested_by_ci = {
        step.folder for step in from_ci if step.kind == "tests" and step.folder not in untested
    }
    in_ci = {step.line for step in from_ci}
    steps = []
    for folder, recipe in detect.projects(tree, project).items():
        inner, command = split_folder((recipe.check or "").removeprefix("(").removesuffix(")"))
        member = posixpath.join(folder, inner)
        if inner and "cd " not in command and member in tested_by_ci:
            # The workspace has one member, and CI tests it in its own folder.
            folder = member
            recipe = recipe._replace(check=command, programs=())
        if recipe.check:
            # Where a folder has two toolchains, the tests of CI's that we can run may be those of
            # only one.
            is_covered = folder in tested_by_ci and len(set(recipe.programs) - {"make"}) <= 1
            is_covered |= in_folder(folder, recipe.check) in in_ci
            name = "tests" if folder == project else f"tests-{slug(folder)}"
            steps.append(Step(name, recipe.check, "tests", folder, GUESSED, stands_in=is_covered))

    build = node.build(Folder.root_of(tree).at(project))
    if build and not steps and not any(step.kind in ("build", "tests") for step in from_ci):
        steps.append(Step("build", build, "build", project, GUESSED))
    return steps


def _named_apart(steps: Sequence[Step]) -> list[Step]:
    """Return CI's steps and then the guessed ones, cheapest first, under distinct names.

    CI's steps keep their own order, in which a build may stand before a step that needs it.
    """
    from_ci = [step for step in steps if step.is_from_ci]
    guessed = [step for step in steps if not step.is_from_ci]
    guessed.sort(key=lambda step: CHEAPEST_FIRST.index(step.kind))

    named: dict[str, Step] = {}
    for step in from_ci + guessed:
        name = step.name
        if name in named:
            name = f"guessed-{name}"
        named[name] = replace(step, name=name)
    return list(named.values())


def _projects_without_tools(tree: Tree, project: str) -> list[LeftOut]:
    """Return the inner projects whose tests are left out because a program is missing."""
    left_out = []
    for folder, recipe in detect.inner_projects(tree, project).items():
        if missing := [program for program in recipe.programs if not tree.is_installed(program)]:
            why = f"{listing(missing)} is not installed"
            left_out.append(LeftOut(f"tests-{slug(folder)}", why))
    return left_out


def _bears_on(step: Step, project: str) -> bool:
    """Return whether a step of CI's checks the project in this folder.

    A linter at the root reads every project, but the tests there are another project's.
    """
    if _is_in(f"{step.folder}/", project):
        return True
    return step.kind != "tests" and _is_in(f"{project}/", step.folder)


def _is_in(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")
