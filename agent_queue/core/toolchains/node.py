"""Guesses how a project of npm, pnpm, Yarn or Bun is installed and tested."""

import re
import shlex
from typing import NamedTuple

from agent_queue.core.toolchains.commands import chain, ignore_prefix, run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.node_workspace import (
    manifest,
    members,
    output_folders,
    scripts,
    with_dependencies,
    workspace_root,
)
from agent_queue.core.toolchains.recipe import Recipe


class _Manager(NamedTuple):
    """A package manager, with its lockfiles and its commands."""

    program: str
    lockfiles: tuple[str, ...]
    locked: str  # the install that fails on a stale lockfile
    unlocked: str  # the install that writes none
    test: str
    test_members: str | None = None


_NPM = _Manager(
    "npm",
    ("package-lock.json", "npm-shrinkwrap.json"),
    "npm ci --no-audit --no-fund",
    "npm install --no-package-lock --no-audit --no-fund",
    "npm test",
    "npm test --workspaces --if-present",
)
_PNPM = _Manager(
    "pnpm",
    ("pnpm-lock.yaml",),
    "pnpm install --frozen-lockfile",
    "pnpm install --no-lockfile",
    "pnpm test",
    "pnpm --recursive test",
)
_YARN = _Manager(
    "yarn",
    ("yarn.lock",),
    "yarn install --frozen-lockfile",
    "yarn install --no-lockfile",
    "yarn test",
)
_BERRY = _Manager(
    "yarn", ("yarn.lock",), "yarn install --immutable", "yarn install --no-immutable", "yarn test"
)
_BUN = _Manager(
    "bun",
    ("bun.lock", "bun.lockb"),
    "bun install --frozen-lockfile",
    "bun install --no-save",
    "bun run test",
)
_MANAGERS = (_PNPM, _YARN, _BUN, _NPM)
_BY_SETTINGS = {"pnpm-workspace.yaml": _PNPM, ".yarnrc.yml": _YARN, "bunfig.toml": _BUN}

_BERRY_STATE = (".pnp.*", ".yarn/cache/", ".yarn/unplugged/", ".yarn/install-state.gz")
_NO_TESTS = re.compile(r"""\s*(echo\b("[^"]*"|'[^']*'|[^&;|"'])*)?(&&|;)?\s*(exit \d|true)?\s*""")
_TEST_FILE = re.compile(r"[._](test|spec)\.[cm]?[jt]sx?$")
_IN_TEST_FOLDER = re.compile(r"(tests?|__tests__)/.*\.[cm]?[jt]sx?$")
_WATCH_FLAG = re.compile(r"\s--watch(All)?(=true)?(?=\s|$)(?!\s+false)")
_WATCHES_OUTSIDE_CI = re.compile(
    r"\bvitest\b(?!\s+(--)?run\b)|\b(react-scripts|craco|react-app-rewired) test\b"
)
_RUN_ONCE = (("ng test", "--watch=false"), ("karma start", "--single-run"))
_BUILDS_FIRST = re.compile(r"\b(build|turbo|nx|wireit)\b")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_BUILDS_NOTHING = re.compile(
    r"\b(husky|lefthook|simple-git-hooks|is-ci|only-allow|patch-package|hooksPath)\b"
    r"|^\s*(true|exit 0|cd \S+)?\s*$"
)
_DRIVES_A_BROWSER = re.compile(r"((npx|bunx|pnpm|exec|yarn) )*(playwright test|cypress run)[^&;|]*")
_SAMPLED_TESTS = 3


def recipe(folder: Folder) -> Recipe:
    """Return how to install and test the Node package in this folder, or an empty recipe."""
    if not folder.has("package.json", "pnpm-workspace.yaml"):
        return Recipe()
    root = workspace_root(folder)
    manager = _manager(root)
    install = manager.locked if root.has(*manager.lockfiles) else manager.unlocked
    if manager is _YARN and root.has("yarn.lock") and members(root):
        # --frozen-lockfile looks at the root's manifest alone.
        install += " && yarn check --integrity"

    rebuild = _install_scripts(folder, root, manager)
    return Recipe(
        check=_check(folder, root, manager),
        setup=run_in(root, install, folder),
        rebuild=rebuild,
        always_rebuild=bool(rebuild),
        keep=_berry_state(root) if manager is _BERRY else (),
        programs=(manager.program,),
    )


def build(folder: Folder) -> str | None:
    """Return the command that builds the package, the only check while it has no tests."""
    if "build" not in scripts(folder):
        return None
    return f"{_manager(workspace_root(folder)).program} run build"


def has_only_browser_tests(folder: Folder) -> bool:
    """Return whether the package has test scripts, and all of them drive a browser."""
    # A workspace's own script only calls those of its members.
    packages = members(folder) or [folder]
    tests = [scripts(each)["test"] for each in packages if "test" in scripts(each)]
    return bool(tests) and all(map(_DRIVES_A_BROWSER.fullmatch, tests))


def _manager(root: Folder) -> _Manager:
    """Return the workspace's package manager, by its manifest, lockfile or settings."""
    name, _, version = str(manifest(root).get("packageManager")).partition("@")
    candidates = [manager for manager in _MANAGERS if manager.program == name]
    candidates += [manager for manager in _MANAGERS if root.has(*manager.lockfiles)]
    candidates += [manager for settings, manager in _BY_SETTINGS.items() if root.has(settings)]
    if scripts(root).get("test", "").startswith("bun "):
        candidates.append(_BUN)
    if not candidates:
        return _NPM
    if candidates[0] is not _YARN:
        return candidates[0]

    # Yarn 2 and later, called Berry, has other flags than Yarn 1.
    if name == "yarn":
        is_berry = not version.startswith("1.")
    else:
        is_berry = root.has(".yarnrc.yml") or "\n__metadata:" in root.text("yarn.lock")
    return _BERRY if is_berry else _YARN


def _berry_state(root: Folder) -> tuple[str, ...]:
    """Return gitignore lines for the files that Yarn Berry's install leaves and needs."""
    # Berry runs no script without a lockfile, so the one that it made has to stay.
    names = _BERRY_STATE if root.has("yarn.lock") else (*_BERRY_STATE, "yarn.lock")
    return tuple(ignore_prefix(root) + name for name in names)


def _check(folder: Folder, root: Folder, manager: _Manager) -> str | None:
    """Return the command that builds and tests the package, or else its workspace's members."""
    own = _test(folder, root, manager)
    if own:
        return chain([*_builds([folder, *members(folder)], folder, root, manager), own])

    tests = {member: _test(member, root, manager) for member in members(folder)}
    tested = [member for member, test in tests.items() if test]
    if not tested:
        return None
    builds = _builds(tested, folder, root, manager)
    is_uniform = all(
        test == manager.test or "test" not in scripts(member) for member, test in tests.items()
    )
    if manager.test_members and is_uniform:
        return chain([*builds, manager.test_members])
    return chain([*builds, *(run_in(member, tests[member], folder) for member in tested)])


def _test(package: Folder, root: Folder, manager: _Manager) -> str | None:
    """Return the command that runs this package's tests once, without watching for changes."""
    script = scripts(package).get("test", "")
    if _NO_TESTS.fullmatch(script):
        # Bun's own runner needs no script, but it would take over the members' tests too.
        if manager is not _BUN or any("test" in scripts(member) for member in members(package)):
            return None
        if any(map(_TEST_FILE.search, package.files)):
            return "bun test"
        return None

    if _WATCH_FLAG.search(script):
        # No flag undoes --watch for every runner, so the script is run without it.
        once = shlex.quote(_WATCH_FLAG.sub("", script))
        if manager is _BERRY:
            return f"CI=true yarn exec {once}"
        routes = dict.fromkeys([".", package.route_to(root)])
        bins = ":".join(f"$PWD/{route}/node_modules/.bin".replace("/./", "/") for route in routes)
        return f'CI=true PATH="{bins}:$PATH" sh -c {once}'

    says_how_often = "watch" in script or "single-run" in script
    for runner, flag in _RUN_ONCE:
        if not says_how_often and re.search(rf"\b{runner}\b[^&|;]*$", script):
            if manager is _NPM:
                return f"{manager.test} -- {flag}"
            return f"{manager.test} {flag}"

    # The script may call others, of its own package or of the members.
    called = [text for name, text in scripts(package).items() if name in script.split()]
    called += [scripts(member).get("test", "") for member in members(package)]
    if any(_WATCHES_OUTSIDE_CI.search(text) for text in (script, *called)):
        return f"CI=true {manager.test}"
    return manager.test


def _builds(
    tested: list[Folder], folder: Folder, root: Folder, manager: _Manager
) -> list[str | None]:
    """Return the commands that build the packages whose output the tests import."""
    test_scripts = " ".join(scripts(folder).get(name, "") for name in ("pretest", "test"))
    if _BUILDS_FIRST.search(test_scripts):
        return []

    needs = with_dependencies(tested, root)
    imported = {needed for direct in needs.values() for needed in direct}
    unbuilt = []
    for package in needs:
        if not output_folders(package):
            continue
        if package not in imported and not _tests_own_output(package):
            continue
        if {"postinstall", "prepare"}.isdisjoint(_building_scripts(package, manager)):
            unbuilt.append(package)

    build = f"{manager.program} run build"
    if "build" in scripts(root) and any("build" not in scripts(package) for package in unbuilt):
        return [run_in(root, build, folder)]
    return [run_in(package, build, folder) for package in unbuilt if "build" in scripts(package)]


def _tests_own_output(package: Folder) -> bool:
    """Return whether the package's tests use its built output, and do not build it themselves."""
    own = scripts(package)
    if "build" not in own or "test" not in own:
        return False
    if "pretest" in own or _BUILDS_FIRST.search(own["test"]):
        return False

    outputs = "|".join(map(re.escape, sorted(output_folders(package))))
    if re.search(rf"\b({outputs})/", own["test"]):
        return True

    name = re.escape(str(manifest(package).get("name")))
    consumers = [
        *package.at("test").holding("package.json"),
        *package.at("tests").holding("package.json"),
    ]
    for consumer in consumers[:_SAMPLED_TESTS]:
        if re.search(f'"{name}":', consumer.text("package.json")):
            return True

    imports_output = re.compile(
        rf"""(from |require\(|import\()["']((\.\./)+({outputs})\b|({name}|\.\./?)["'])"""
    )
    tests = [path for path in package.files if _IN_TEST_FOLDER.match(path)]
    tests.sort(key=lambda path: not _TEST_FILE.search(path))
    return any(imports_output.search(package.text(path)) for path in tests[:_SAMPLED_TESTS])


def _install_scripts(folder: Folder, root: Folder, manager: _Manager) -> str | None:
    """Return one command that repeats the builds which the workspace's install runs."""
    packages = with_dependencies([*members(root), root], root)
    return chain(
        run_in(package, f"{manager.program} run {name}", folder)
        for package in packages
        for name in _building_scripts(package, manager)
    )


def _building_scripts(package: Folder, manager: _Manager) -> list[str]:
    """Return the scripts that an install runs, and that do more than set up git hooks."""
    own = scripts(package)
    building = []
    for name in _INSTALL_SCRIPTS:
        if name == "prepare" and manager is _BERRY:
            continue
        commands = re.split(r"&&|\|\||;", own.get(name, ""))
        if not all(map(_BUILDS_NOTHING.search, commands)):
            building.append(name)
    return building
