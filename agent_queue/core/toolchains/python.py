"""Guesses how a Python project is installed and tested.

uv, Poetry and pip each install into a `.venv` in the project's folder.
"""

import shlex
from typing import NamedTuple

from agent_queue.core.toolchains import python_needs as needs
from agent_queue.core.toolchains.commands import chain, run_in
from agent_queue.core.toolchains.folder import Folder, matches, strings, table
from agent_queue.core.toolchains.python_needs import for_tests, names_pytest, pyproject
from agent_queue.core.toolchains.python_tests import has_pytest_settings, own_tests, runner
from agent_queue.core.toolchains.recipe import Recipe

_PIP = ".venv/bin/python -m pip install -q --disable-pip-version-check"
_UV_PIP = "uv pip install -q --python .venv"
# Poetry prefers an active conda environment to a new `.venv`, and also one that it once made in its
# cache.
_POETRY = (
    "env -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true "
    "POETRY_VIRTUALENVS_PATH=.venv poetry"
)


class _Install(NamedTuple):
    """The commands by which one installer sets up a project's `.venv`."""

    program: str
    setup: str
    rebuild: str | None
    add_pytest: str
    has_pytest: bool


def recipe(folder: Folder) -> Recipe:
    """Return how to install and test the Python project in this folder, or an empty recipe."""
    root = _workspace_root(folder)
    install = _install(root)
    if not install:
        return _without_manifest(folder)

    runners = {place: runner(place, has_pytest=install.has_pytest) for place in _tested(folder)}
    checks = [
        run_in(place, f"{_python(place, root)} {arguments}", folder)
        for place, arguments in runners.items()
    ]

    setup: str | None = install.setup
    needs_pytest = any("-m pytest" in arguments for arguments in runners.values())
    if needs_pytest and not install.has_pytest:
        setup = chain([setup, install.add_pytest])
    return Recipe(
        check=chain(checks),
        setup=run_in(root, setup, folder),
        rebuild=run_in(root, install.rebuild, folder),
        programs=(install.program,),
    )


def activated(folder: Folder, command: str) -> str:
    """Return the command with the project's `.venv` first on PATH, if the setup makes one."""
    root = _workspace_root(folder)
    if not _install(root):
        return command
    return f"{_path(folder, root)} {command}"


def interpreter(folder: Folder) -> str:
    """Return the program of this machine that should make the project's `.venv`."""
    return folder.python_for(str(pyproject(folder, "project").get("requires-python", "")))


def _path(folder: Folder, root: Folder) -> str:
    """Return the shell assignment that puts the root's `.venv` first on PATH."""
    return f'PATH="$PWD/{_venv(folder, root)}/bin:$PATH"'


def _venv(folder: Folder, root: Folder) -> str:
    """Return the path from this folder to the `.venv` of its workspace's root."""
    return ".venv" if folder is root else f"{folder.route_to(root)}/.venv"


def _python(folder: Folder, root: Folder) -> str:
    """Return the command that starts the project's own Python from this folder."""
    if _uses_uv_lock(root):
        return "uv run --no-sync python"
    # Tests that start the project's own programs by name must not find the user's copies.
    return f"{_path(folder, root)} {_venv(folder, root)}/bin/python"


def _without_manifest(folder: Folder) -> Recipe:
    """Return how to run a folder's tests with the machine's Python, with nothing installed."""
    if not own_tests(folder):
        return Recipe()

    check = f"python3 {runner(folder, has_pytest=False)}"
    source = folder.at("src")
    if any(path.endswith(".py") for path in source.files) and not source.has("__init__.py"):
        check = 'PYTHONPATH="src${PYTHONPATH:+:$PYTHONPATH}" ' + check
    return Recipe(check, programs=("python3",))


def _tested(folder: Folder) -> list[Folder]:
    """Return the folders in which tests are run.

    A workspace's members are run apart, as their test modules often share names, unless the root is
    set up to run them.
    """
    tested = [place for place in (folder, *_members(folder)) if own_tests(place)]
    if folder not in tested and has_pytest_settings(folder):
        settings = folder.text("pyproject.toml") + folder.text("pytest.ini")
        if tested or "python_files" in settings:
            return [folder]
    return tested


def _member_globs(root: Folder) -> list[str]:
    """Return the globs for the members of a uv workspace, with `!` before those excluded."""
    workspace = pyproject(root, "tool", "uv", "workspace")
    excluded = [f"!{glob}" for glob in strings(workspace.get("exclude"))]
    return strings(workspace.get("members")) + excluded


def _members(root: Folder) -> list[Folder]:
    """Return the members of the uv workspace in this folder, or none if it is no workspace."""
    globs = _member_globs(root)
    if not globs:
        return []
    projects = root.holding("pyproject.toml")
    return [place for place in projects if matches(root.route_to(place), globs)]


def _workspace_root(folder: Folder) -> Folder:
    """Return the uv workspace that lists this folder, or else the folder itself."""
    if folder.has("pyproject.toml"):
        for parent in folder.parents():
            if matches(parent.route_to(folder), _member_globs(parent)):
                return parent
    return folder


def _uses_uv_lock(root: Folder) -> bool:
    return root.has("uv.lock") and root.is_installed("uv")


def _install(root: Folder) -> _Install | None:
    """Return the install by uv, Poetry or pip, or None if the project declares nothing."""
    if _uses_uv_lock(root):
        return _uv(root)

    poetry = pyproject(root, "tool", "poetry")
    has_poetry_settings = poetry.keys() & {"dependencies", "group", "name"}
    if root.has("poetry.lock") or (has_poetry_settings and not root.has("uv.lock")):
        return _poetry(root)
    return _pip(root)


def _is_package(folder: Folder) -> bool:
    """Return whether the project itself can be installed.

    An application often has a [project] table and a layout that no build backend accepts.
    """
    if pyproject(folder, "tool", "uv").get("package") is False:
        return False
    if folder.has("setup.py") or "[options" in folder.text("setup.cfg"):
        return True
    project = pyproject(folder, "project")
    if pyproject(folder, "build-system"):
        return bool(
            project or pyproject(folder, "tool", "flit") or "[metadata]" in folder.text("setup.cfg")
        )
    is_buildable = pyproject(folder, "tool", "setuptools") or folder.at("src").files
    return bool(project and (is_buildable or project.keys() & {"scripts", "dynamic"}))


def _merged(lists: list[needs.Lists]) -> needs.Lists:
    """Return one mapping of the requirement lists, in which those of one name are joined."""
    merged: needs.Lists = {}
    for named in lists:
        for name, requirements in named.items():
            merged.setdefault(name, []).extend(requirements)
    return merged


def _choose(installed: list[str], *kinds: needs.Lists) -> tuple[list[list[str]], bool]:
    """Choose the groups, extras or files that the tests need besides what is `installed`.

    Return the chosen names of each kind, and whether pytest is then installed.
    """
    has_pytest = names_pytest(installed)
    for kind in kinds:
        named_for_tests = for_tests(kind, has_pytest=True)
        has_pytest |= any(names_pytest(kind[name]) for name in named_for_tests)

    chosen = []
    for kind in kinds:
        names = for_tests(kind, has_pytest=has_pytest)
        chosen.append(names)
        has_pytest |= any(names_pytest(kind[name]) for name in names)
    return chosen, has_pytest


def _uv(root: Folder) -> _Install:
    """Return the install from `uv.lock`, with the groups and extras that the tests need."""
    projects = [root, *_members(root)]
    groups = _merged([needs.groups(project) for project in projects])
    extras = _merged([needs.extras(project) for project in projects])
    declared = pyproject(root, "tool", "uv").get("default-groups", ["dev"])
    defaults = list(groups) if declared == "all" else strings(declared)
    installed = [item for project in projects for item in needs.dependencies(project)]
    installed += [item for name in defaults for item in groups.get(name, [])]
    (more_groups, more_extras), has_pytest = _choose(installed, groups, extras)

    sync = ["uv", "sync", "--locked"]
    if len(projects) > 1:
        sync.append("--all-packages")
    sync += [f"--group={name}" for name in more_groups if name not in defaults]
    sync += [f"--extra={name}" for name in more_extras]

    names = [
        pyproject(project, "project").get("name") for project in projects if _is_package(project)
    ]
    again = [f"--reinstall-package={name}" for name in names if name]
    rebuild = shlex.join([*sync, "--inexact", *again]) if again else None
    return _Install("uv", shlex.join(sync), rebuild, f"{_UV_PIP} pytest", has_pytest)


def _poetry(root: Folder) -> _Install:
    """Return the install by Poetry, with the groups and extras that the tests need."""
    settings = pyproject(root, "tool", "poetry")
    declared = table(settings, "group")
    own_groups = {name: list(table(declared, name, "dependencies")) for name in declared}
    groups = _merged([needs.groups(root), own_groups])
    optional = {
        name: items for name, items in groups.items() if table(declared, name).get("optional")
    }
    own_extras = {name: strings(items) for name, items in table(settings, "extras").items()}
    extras = needs.extras(root) | own_extras

    installed = needs.dependencies(root) + list(table(settings, "dev-dependencies"))
    for name, rule in table(settings, "dependencies").items():
        if not table(rule).get("optional"):
            installed.append(name)
    for name, items in groups.items():
        if name not in optional:
            installed += items
    (more_groups, more_extras), has_pytest = _choose(installed, optional, extras)

    flags = [f"--with={name}" for name in more_groups]
    flags += [f"--extras={name}" for name in more_extras]
    setup = _poetry_install(root, flags)
    rebuild = None
    if settings.get("package-mode") is not False:
        rebuild = _poetry_install(root, ["--only-root"])
    return _Install("poetry", setup, rebuild, f"{_PIP} pytest", has_pytest)


def _poetry_install(root: Folder, flags: list[str]) -> str:
    """Return a `poetry install` that leaves no lockfile in a project that tracks none."""
    command = f"{_POETRY} {shlex.join(['install', '--no-interaction', *flags])}"
    if root.has("poetry.lock"):
        return command
    return f"(trap 'rm -f poetry.lock' EXIT && {command})"


def _pip(root: Folder) -> _Install | None:
    """Return the install by pip of all that the tests need, or None if nothing is declared."""
    projects = [root, *_members(root)]
    packages = [project for project in projects if _is_package(project)]
    files = needs.requirement_files(root)
    groups = _merged([needs.groups(project) for project in projects])
    if not (packages or files or groups or pyproject(root, "project")):
        return None

    base = [purpose for purpose in ("", "base") if purpose in files][:1]
    contents = {
        purpose: root.text(path).splitlines()
        for purpose, path in files.items()
        if purpose not in base
    }
    extras = _merged([needs.extras(project) for project in projects])
    others = needs.other_tools_groups(root)
    installed = [item for project in projects for item in needs.dependencies(project)]
    installed += [line for purpose in base for line in root.text(files[purpose]).splitlines()]
    chosen, has_pytest = _choose(installed, groups, extras, contents, others)
    more_groups, more_extras, more_files, more_others = chosen
    if not any(chosen) and not has_pytest and "dev" in contents:
        more_files = ["dev"]  # unittest's users keep their test dependencies there too

    words = []
    for project in projects:
        words += _pip_arguments(root, project, more_extras)
    for purpose in base + more_files:
        words += ["-r", files[purpose]]
    # pip has --group only since 25.1, so the requirements are spelled out.
    for name in more_groups:
        words += groups[name]
    for name in more_others:
        for item in others[name]:
            words += item.split(maxsplit=1) if item.startswith("-") else [item]
    return _pip_install(root, words, packages, has_pytest)


def _pip_arguments(root: Folder, project: Folder, wanted_extras: list[str]) -> list[str]:
    """Return pip's arguments for a project and its extras: itself, or else what it requires."""
    extras = {name: items for name, items in needs.extras(project).items() if name in wanted_extras}
    if not _is_package(project):
        return needs.dependencies(project) + [item for items in extras.values() for item in items]

    path = _pip_path(root, project)
    if extras:
        path += f"[{','.join(extras)}]"
    return ["-e", path]


def _pip_install(
    root: Folder, arguments: list[str], packages: list[Folder], has_pytest: bool
) -> _Install:
    """Return the commands that make a `.venv`, install into it and rebuild these packages."""
    # uv does not read pip's settings, such as a private index, so it serves only projects that
    # are made for it.
    if pyproject(root, "tool", "uv") and root.is_installed("uv"):
        program = "uv"
        setup = "uv venv -q --allow-existing .venv"
        pip = _UV_PIP
        reinstall = f"{pip} --no-deps --reinstall"
    else:
        program = interpreter(root)
        setup = f"{shlex.quote(program)} -m venv .venv"
        pip = _PIP
        reinstall = f"{pip} --no-deps"

    if arguments:
        setup += f" && {pip} {shlex.join(arguments)}"
    rebuild = None
    if packages:
        editable = [shlex.join(["-e", _pip_path(root, package)]) for package in packages]
        rebuild = " ".join([reinstall, *editable])
    return _Install(program, setup, rebuild, f"{pip} pytest", has_pytest)


def _pip_path(root: Folder, project: Folder) -> str:
    """Return the project's path in a form that pip does not take for a package's name."""
    return "." if project is root else f"./{root.route_to(project)}"
