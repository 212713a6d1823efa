"""npm, pnpm, Yarn and Bun."""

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
    r"\b(husky|lefthook|simple-git-hooks|is-ci|only-allow|patch-package|hooksPath)\b|^\s*(true|exit 0|cd \S+)?\s*$"
)
_DRIVES_A_BROWSER = re.compile(r"((npx|bunx|pnpm|exec|yarn) )*(playwright test|cypress run)[^&;|]*")
_SAMPLED_TESTS = 3


def recipe(folder: Folder) -> Recipe:
    if not folder.has("package.json", "pnpm-workspace.yaml"):
        return Recipe()
    root = workspace_root(folder)
    manager = _manager(root)
    install = manager.locked if root.has(*manager.lockfiles) else manager.unlocked
    if manager is _YARN and root.has("yarn.lock") and members(root):
        install += (
            " && yarn check --integrity"  # --frozen-lockfile looks at the root's manifest alone
        )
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
    """Return the command that builds the package, which is all that can be checked while it has no tests."""
    if "build" not in scripts(folder):
        return None
    return f"{_manager(workspace_root(folder)).program} run build"


def has_only_browser_tests(folder: Folder) -> bool:
    """A workspace's own script only calls those of its members."""
    tests = [
        scripts(each)["test"] for each in members(folder) or [folder] if "test" in scripts(each)
    ]
    return bool(tests) and all(map(_DRIVES_A_BROWSER.fullmatch, tests))


def _manager(root: Folder) -> _Manager:
    name, _, version = str(manifest(root).get("packageManager")).partition("@")
    candidates = [manager for manager in _MANAGERS if manager.program == name]
    candidates += [manager for manager in _MANAGERS if root.has(*manager.lockfiles)]
    for settings, manager in (
        ("pnpm-workspace.yaml", _PNPM),
        (".yarnrc.yml", _YARN),
        ("bunfig.toml", _BUN),
    ):
        if root.has(settings):
            candidates.append(manager)
    if scripts(root).get("test", "").startswith("bun "):
        candidates.append(_BUN)
    manager = candidates[0] if candidates else _NPM
    if manager is not _YARN:
        return manager
    if name == "yarn":
        return _YARN if version.startswith("1.") else _BERRY
    return _BERRY if root.has(".yarnrc.yml") or "\n__metadata:" in root.text("yarn.lock") else _YARN


def _berry_state(root: Folder) -> tuple[str, ...]:
    # Berry runs no script without a lockfile, so the one that it made has to stay.
    names = _BERRY_STATE if root.has("yarn.lock") else (*_BERRY_STATE, "yarn.lock")
    return tuple(ignore_prefix(root) + name for name in names)


def _check(folder: Folder, root: Folder, manager: _Manager) -> str | None:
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
    """The command that runs this package's tests once."""
    script = scripts(package).get("test", "")
    if _NO_TESTS.fullmatch(script):
        # Bun's own runner needs no script, but it would take over the members' tests too.
        has_own_runner = manager is _BUN and not any(
            "test" in scripts(member) for member in members(package)
        )
        return "bun test" if has_own_runner and any(map(_TEST_FILE.search, package.files)) else None

    if _WATCH_FLAG.search(script):
        # No flag undoes --watch for every runner, so the script is run without it.
        once = shlex.quote(_WATCH_FLAG.sub("", script))
        if manager is _BERRY:
            return f"CI=true yarn exec {once}"
        routes = dict.fromkeys([".", package.route_to(root)])
        bins = ":".join(f"$PWD/{route}/node_modules/.bin".replace("/./", "/") for route in routes)
        return f'CI=true PATH="{bins}:$PATH" sh -c {once}'

    for runner, flag in _RUN_ONCE:
        if re.search(rf"\b{runner}\b[^&|;]*$", script) and not re.search(
            "watch|single-run", script
        ):
            return f"{manager.test} {'-- ' if manager is _NPM else ''}{flag}"

    # The script may call others, of its own package or of the members.
    called = [text for name, text in scripts(package).items() if name in script.split()]
    called += [scripts(member).get("test", "") for member in members(package)]
    watches = any(_WATCHES_OUTSIDE_CI.search(text) for text in (script, *called))
    return f"CI=true {manager.test}" if watches else manager.test


def _builds(
    tested: list[Folder], folder: Folder, root: Folder, manager: _Manager
) -> list[str | None]:
    """The builds of the packages whose output the tests import."""
    if _BUILDS_FIRST.search(
        " ".join(scripts(folder).get(name, "") for name in ("pretest", "test"))
    ):
        return []
    needs = with_dependencies(tested, root)
    imported = {needed for direct in needs.values() for needed in direct}
    unbuilt = [
        package
        for package in needs
        if output_folders(package) and (package in imported or _tests_own_output(package))
        if not any(
            name in _building_scripts(package, manager) for name in ("postinstall", "prepare")
        )
    ]
    build = f"{manager.program} run build"
    if "build" in scripts(root) and any("build" not in scripts(package) for package in unbuilt):
        return [run_in(root, build, folder)]
    return [run_in(package, build, folder) for package in unbuilt if "build" in scripts(package)]


def _tests_own_output(package: Folder) -> bool:
    own = scripts(package)
    if (
        "build" not in own
        or "test" not in own
        or "pretest" in own
        or _BUILDS_FIRST.search(own["test"])
    ):
        return False
    outputs = "|".join(map(re.escape, sorted(output_folders(package))))
    if re.search(rf"\b({outputs})/", own["test"]):
        return True
    name = re.escape(str(manifest(package).get("name")))
    consumers = [
        *package.at("test").holding("package.json"),
        *package.at("tests").holding("package.json"),
    ]
    if any(
        re.search(f'"{name}":', consumer.text("package.json"))
        for consumer in consumers[:_SAMPLED_TESTS]
    ):
        return True
    imports_output = re.compile(
        rf"""(from |require\(|import\()["']((\.\./)+({outputs})\b|({name}|\.\./?)["'])"""
    )
    tests = [path for path in package.files if _IN_TEST_FOLDER.match(path)]
    tests.sort(key=lambda path: not _TEST_FILE.search(path))
    return any(imports_output.search(package.text(path)) for path in tests[:_SAMPLED_TESTS])


def _install_scripts(folder: Folder, root: Folder, manager: _Manager) -> str | None:
    packages = with_dependencies([*members(root), root], root)
    return chain(
        run_in(package, f"{manager.program} run {name}", folder)
        for package in packages
        for name in _building_scripts(package, manager)
    )


def _building_scripts(package: Folder, manager: _Manager) -> list[str]:
    """The scripts that an install runs, and that do more than set up git hooks."""
    own = scripts(package)
    names = [name for name in _INSTALL_SCRIPTS if name != "prepare" or manager is not _BERRY]
    return [
        name
        for name in names
        if not all(
            _BUILDS_NOTHING.search(step) for step in re.split(r"&&|\|\||;", own.get(name, ""))
        )
    ]
