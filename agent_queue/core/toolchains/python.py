"""uv, Poetry and pip. Each installs into a `.venv` in the project's folder."""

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
# Poetry prefers an active conda environment to a new `.venv`, and also one that it once made in its cache.
_POETRY = (
    "env -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true "
    "POETRY_VIRTUALENVS_PATH=.venv poetry"
)


class _Install(NamedTuple):
    program: str
    setup: str
    rebuild: str | None
    add_pytest: str
    has_pytest: bool


def recipe(folder: Folder) -> Recipe:
    root = _workspace_root(folder)
    install = _install(root)
    if not install:
        return _without_manifest(folder)

    runners = {place: runner(place, has_pytest=install.has_pytest) for place in _tested(folder)}
    checks = [
        run_in(place, f"{_python(place, root)} {arguments}", folder)
        for place, arguments in runners.items()
    ]
    lacks_pytest = not install.has_pytest and any(
        "-m pytest" in arguments for arguments in runners.values()
    )
    setup = chain([install.setup, install.add_pytest if lacks_pytest else None])
    return Recipe(
        check=chain(checks),
        setup=run_in(root, setup, folder),
        rebuild=run_in(root, install.rebuild, folder),
        programs=(install.program,),
    )


def activated(folder: Folder, command: str) -> str:
    """The command, with the programs of the project's `.venv` first on PATH if `setup` makes one."""
    root = _workspace_root(folder)
    return f"{_path(folder, root)} {command}" if _install(root) else command


def _path(folder: Folder, root: Folder) -> str:
    return f'PATH="$PWD/{_venv(folder, root)}/bin:$PATH"'


def _venv(folder: Folder, root: Folder) -> str:
    return ".venv" if folder is root else f"{folder.route_to(root)}/.venv"


def _python(folder: Folder, root: Folder) -> str:
    if _uses_uv_lock(root):
        return "uv run --no-sync python"
    # Tests that start the project's own programs by name must not find the user's copies.
    return f"{_path(folder, root)} {_venv(folder, root)}/bin/python"


def _without_manifest(folder: Folder) -> Recipe:
    if not own_tests(folder):
        return Recipe()
    source = folder.at("src")
    has_source = any(path.endswith(".py") for path in source.files) and not source.has(
        "__init__.py"
    )
    prefix = 'PYTHONPATH="src${PYTHONPATH:+:$PYTHONPATH}" ' if has_source else ""
    return Recipe(f"{prefix}python3 {runner(folder, has_pytest=False)}", programs=("python3",))


def _tested(folder: Folder) -> list[Folder]:
    """Members are run apart, as their test modules often share names, unless the root is set up to run them."""
    tested = [place for place in (folder, *_members(folder)) if own_tests(place)]
    if folder not in tested and has_pytest_settings(folder):
        has_other_names = "python_files" in folder.text("pyproject.toml") + folder.text(
            "pytest.ini"
        )
        if tested or has_other_names:
            return [folder]
    return tested


def _member_globs(root: Folder) -> list[str]:
    workspace = pyproject(root, "tool", "uv", "workspace")
    return strings(workspace.get("members")) + [
        f"!{glob}" for glob in strings(workspace.get("exclude"))
    ]


def _members(root: Folder) -> list[Folder]:
    globs = _member_globs(root)
    return (
        [place for place in root.holding("pyproject.toml") if matches(root.route_to(place), globs)]
        if globs
        else []
    )


def _workspace_root(folder: Folder) -> Folder:
    if folder.has("pyproject.toml"):
        for parent in folder.parents():
            if matches(parent.route_to(folder), _member_globs(parent)):
                return parent
    return folder


def _uses_uv_lock(root: Folder) -> bool:
    return root.has("uv.lock") and root.is_installed("uv")


def _install(root: Folder) -> _Install | None:
    if _uses_uv_lock(root):
        return _uv(root)
    poetry = pyproject(root, "tool", "poetry")
    if root.has("poetry.lock") or (
        poetry.keys() & {"dependencies", "group", "name"} and not root.has("uv.lock")
    ):
        return _poetry(root)
    return _pip(root)


def _is_package(folder: Folder) -> bool:
    """An application often has a [project] table and a layout that no build backend accepts."""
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
    merged: needs.Lists = {}
    for named in lists:
        for name, requirements in named.items():
            merged.setdefault(name, []).extend(requirements)
    return merged


def _choose(installed: list[str], *kinds: needs.Lists) -> tuple[list[list[str]], bool]:
    """The names to install of each kind, and whether pytest is then among what is installed."""
    has_pytest = names_pytest(installed)
    has_pytest |= any(
        names_pytest(kind[name]) for kind in kinds for name in for_tests(kind, has_pytest=True)
    )
    chosen = []
    for kind in kinds:
        chosen.append(for_tests(kind, has_pytest=has_pytest))
        has_pytest |= any(names_pytest(kind[name]) for name in chosen[-1])
    return chosen, has_pytest


def _uv(root: Folder) -> _Install:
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
    settings = pyproject(root, "tool", "poetry")
    declared = table(settings, "group")
    groups = _merged(
        [
            needs.groups(root),
            {name: list(table(declared, name, "dependencies")) for name in declared},
        ]
    )
    optional = {
        name: items for name, items in groups.items() if table(declared, name).get("optional")
    }
    extras = needs.extras(root) | {
        name: strings(items) for name, items in table(settings, "extras").items()
    }
    installed = needs.dependencies(root) + list(table(settings, "dev-dependencies"))
    installed += [
        name
        for name, rule in table(settings, "dependencies").items()
        if not table(rule).get("optional")
    ]
    installed += [item for name, items in groups.items() if name not in optional for item in items]
    (more_groups, more_extras), has_pytest = _choose(installed, optional, extras)

    flags = [f"--with={name}" for name in more_groups] + [
        f"--extras={name}" for name in more_extras
    ]
    setup = f"{_POETRY} {shlex.join(['install', '--no-interaction', *flags])}"
    rebuild = f"{_POETRY} install --no-interaction --only-root"
    if not root.has("poetry.lock"):
        setup, rebuild = (
            f"(trap 'rm -f poetry.lock' EXIT && {command})" for command in (setup, rebuild)
        )
    is_package = settings.get("package-mode") is not False
    return _Install("poetry", setup, rebuild if is_package else None, f"{_PIP} pytest", has_pytest)


def _pip(root: Folder) -> _Install | None:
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
        own_extras = {
            name: items for name, items in needs.extras(project).items() if name in more_extras
        }
        if project in packages:
            words += [
                "-e",
                _pip_path(root, project) + (f"[{','.join(own_extras)}]" if own_extras else ""),
            ]
        else:
            words += needs.dependencies(project) + [
                item for items in own_extras.values() for item in items
            ]
    for purpose in base + more_files:
        words += ["-r", files[purpose]]
    # pip has --group only since 25.1, so the requirements are spelled out.
    words += [item for name in more_groups for item in groups[name]]
    for item in (item for name in more_others for item in others[name]):
        words += item.split(maxsplit=1) if item.startswith("-") else [item]

    # uv does not read pip's settings, such as a private index, so it serves only projects that are made for it.
    uses_uv = bool(pyproject(root, "tool", "uv")) and root.is_installed("uv")
    create, pip = (
        ("uv venv -q --allow-existing .venv", _UV_PIP)
        if uses_uv
        else ("python3 -m venv .venv", _PIP)
    )
    setup = f"{create} && {pip} {shlex.join(words)}" if words else create
    editable = shlex.join(word for package in packages for word in ("-e", _pip_path(root, package)))
    rebuild = f"{pip} --no-deps {'--reinstall ' if uses_uv else ''}{editable}" if packages else None
    return _Install("uv" if uses_uv else "python3", setup, rebuild, f"{pip} pytest", has_pytest)


def _pip_path(root: Folder, project: Folder) -> str:
    return "." if project is root else f"./{root.route_to(project)}"
