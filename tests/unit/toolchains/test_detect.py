import pytest
from support.trees import PIP, empty, package, tree

from agent_queue.core.toolchains.detect import detect, project_folder
from agent_queue.core.toolchains.installs import install_inputs
from agent_queue.core.toolchains.recipe import Recipe


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


TESTS = {"tests/test_a.py": "def test_a(): pass\n"}
UNITTEST = "import unittest\nclass A(unittest.TestCase): pass\n"
PROJECT = '[build-system]\nrequires = []\n[project]\nname = "a"\n'
GROUP = (
    '[dependency-groups]\ndocs = ["sphinx"]\nci = [{include-group = "run"}]\nrun = ["pytest>=8"]\n'
)
EXTRA = '[project.optional-dependencies]\nall = ["pytest", "torch"]\ndev = ["pytest-cov"]\n'
UV = TESTS | empty("uv.lock")
NPM = {"package.json": package("jest"), "package-lock.json": ""}
CRATE = '[package]\nname = "a"\n'
GO = empty("go.mod a.go")

UV_PYTEST = "uv run --no-sync python -m pytest -q"
VENV = 'PATH="$PWD/.venv/bin:$PATH"'
VENV_PYTEST = f"{VENV} .venv/bin/python -m pytest -q"
NPM_CI = "npm ci --no-audit --no-fund"

WORKSPACE = {
    "package.json": package(workspaces=["packages/*", "!packages/old"]),
    "package-lock.json": "",
    "packages/app/package.json": package("jest", name="app", dependencies={"lib": "*"}),
    "packages/lib/package.json": package("jest", {"build": "tsc"}, name="lib", main="index.js"),
    "packages/lib/index.js": "",
}
UV_WORKSPACE = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n[dependency-groups]\ndev = ["pytest"]\n',
    "uv.lock": "",
    **under("libs/a", TESTS | {"pyproject.toml": PROJECT}),
    **under("libs/b", TESTS | {"pyproject.toml": PROJECT}),
}


@pytest.mark.parametrize(
    ("files", "check"),
    [
        (empty("README.md"), None),
        (NPM | empty("scripts/test"), "scripts/test"),
        (UV | {"pyproject.toml": PROJECT, "script/test": ""}, f"{VENV} script/test"),
        (UV | {"pyproject.toml": PROJECT}, UV_PYTEST),
        (
            UV | {"pyproject.toml": PROJECT, "examples/test_b.py": ""},
            f"{UV_PYTEST} --ignore=examples",
        ),
        (UV_WORKSPACE, f"(cd libs/a && {UV_PYTEST}) && (cd libs/b && {UV_PYTEST})"),
        (TESTS | empty("requirements.txt"), VENV_PYTEST),
        (
            empty("requirements.txt manage.py shop/tests.py"),
            f"{VENV} .venv/bin/python manage.py test",
        ),
        (TESTS, "python3 -m pytest -q"),
        (TESTS | {"pyproject.toml": "[tool.ruff]\n"}, "python3 -m pytest -q"),
        (empty("a/__init__.py a/tests/test_a.py"), "python3 -m pytest -q"),
        ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests"),
        (
            {"tests/test_a.py": UNITTEST, "tests/__init__.py": ""},
            "python3 -m unittest discover -s tests -t .",
        ),
        ({"tests/test_b.py": UNITTEST} | TESTS, "python3 -m pytest -q"),
        (
            {"tests/test_a.py": UNITTEST, "tests/unreached/test_b.py": UNITTEST},
            "python3 -m pytest -q",
        ),
        (NPM, "npm test"),
        ({"package.json": "\ufeff" + package("jest") + "\r\n"}, "npm test"),
        ({"package.json": package('echo "Error: no test specified" && exit 1')}, None),
        ({"package.json": package("echo testing && jest")}, "npm test"),
        ({"package.json": package("vitest")}, "CI=true npm test"),
        ({"package.json": package("vitest run")}, "npm test"),
        ({"package.json": package("react-scripts test")}, "CI=true npm test"),
        ({"package.json": package("ng test")}, "npm test -- --watch=false"),
        (
            {"package.json": package("jest --watchAll")},
            'CI=true PATH="$PWD/node_modules/.bin:$PATH" sh -c jest',
        ),
        ({"package.json": package("jest --watchAll=false")}, "npm test"),
        ({"package.json": package("vitest run"), "bun.lock": ""}, "bun run test"),
        ({"package.json": package(), "bun.lockb": "", "a.test.ts": ""}, "bun test"),
        (
            {
                "package.json": package("mocha", {"build": "tsc"}, main="dist/a.js"),
                "test/a.js": 'require("../dist/a")',
            },
            "npm run build && npm test",
        ),
        (WORKSPACE, "npm test --workspaces --if-present"),
        (
            WORKSPACE
            | {
                "packages/lib/package.json": package(
                    None, {"build": "tsc"}, name="lib", main="dist/a.js"
                )
            },
            "(cd packages/lib && npm run build) && npm test --workspaces --if-present",
        ),
        (
            WORKSPACE | {"packages/lib/package.json": package("exit 1")},
            "(cd packages/app && npm test)",
        ),
        ({"Cargo.toml": CRATE}, "cargo test"),
        (
            {"Cargo.toml": CRATE + "[workspace]\n", "Cargo.lock": ""},
            "cargo test --workspace --locked",
        ),
        (GO | under("_examples/a", GO) | empty("tools/go.mod tools/tools.go"), "go test ./..."),
        (GO | under("v2", GO), "go test ./... && (cd v2 && go test ./...)"),
        (
            {"go.work": "use ./a // only\n"} | under("a", GO) | under("b", GO),
            "(cd a && go test ./...) && (cd b && GOWORK=off go test ./...)",
        ),
        (empty("build.gradle.kts"), "gradle test --no-daemon"),
        (
            empty("build.gradle gradlew gradle/wrapper/gradle-wrapper.jar"),
            "./gradlew test --no-daemon",
        ),
        (empty("pom.xml"), "mvn -B test"),
        (empty("pom.xml mvnw"), "./mvnw -B test"),
        (empty("mix.exs"), "mix test"),
        ({"Makefile": "all:\r\nlint test: all\r\n"}, "make test"),
        ({"Makefile": "test := 1\ncheck:\n"}, "make check"),
        ({"Makefile": "test:\n", "test/a.c": ""}, "make -B test"),
        ({"Makefile": ".PHONY: all \\\n test\ntest:\n", "test/a.c": ""}, "make test"),
        (GO | {"Makefile": "test:\n"}, "go test ./..."),
        (
            NPM | UV | {"pyproject.toml": PROJECT, "Cargo.toml": CRATE},
            f"{UV_PYTEST} && npm test && cargo test",
        ),
        (NPM | empty("scripts/test_release.py"), "npm test"),
        (
            under("apps/my web", NPM)
            | under("backend", GO)
            | under("examples/a", NPM)
            | empty("ci/test_a.py"),
            "(cd 'apps/my web' && npm test) && (cd backend && go test ./...)",
        ),
        (TESTS | under("web", NPM), "python3 -m pytest -q && (cd web && npm test)"),
        (
            under("libs", GO | under("js", NPM)),
            "(cd libs && go test ./...) && (cd libs/js && npm test)",
        ),
    ],
)
def test_the_check(files, check):
    assert detect(tree(files)).check == check


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        (TESTS, None),
        (NPM | empty("scripts/test"), NPM_CI),
        ({"package.json": package()}, "npm install --no-package-lock --no-audit --no-fund"),
        (
            NPM | {"package.json": package("jest", packageManager="pnpm@9.0.0")},
            "pnpm install --no-lockfile",
        ),
        (empty("package.json pnpm-lock.yaml"), "pnpm install --frozen-lockfile"),
        (empty("package.json yarn.lock"), "yarn install --frozen-lockfile"),
        (empty("package.json yarn.lock .yarnrc.yml"), "yarn install --immutable"),
        (
            UV | {"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest"]\n'},
            "uv sync --locked",
        ),
        (UV | {"pyproject.toml": PROJECT + GROUP}, "uv sync --locked --group=ci"),
        (
            UV | {"pyproject.toml": PROJECT + GROUP + '[tool.uv]\ndefault-groups = ["run"]\n'},
            "uv sync --locked",
        ),
        (UV | {"pyproject.toml": PROJECT + EXTRA}, "uv sync --locked --extra=dev"),
        (
            UV | {"pyproject.toml": PROJECT},
            "uv sync --locked && uv pip install -q --python .venv pytest",
        ),
        (UV_WORKSPACE, "uv sync --locked --all-packages"),
        (TESTS | {"pyproject.toml": PROJECT + EXTRA}, f"{PIP} -e '.[dev]'"),
        (
            TESTS | {"pyproject.toml": '[project]\ndependencies = ["flask", "pytest"]\n'},
            f"{PIP} flask pytest",
        ),
        (
            TESTS | {"setup.py": 'needs = ["pytest"]\nsetup(extras_require={"qa": needs})'},
            f"{PIP} -e '.[qa]'",
        ),
        (
            TESTS | {"setup.cfg": "[options.extras_require]\ntesting =\n  pytest\n"},
            f"{PIP} -e '.[testing]'",
        ),
        (
            TESTS | {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  pytest\n  old: six\n"},
            f"{PIP} -e . pytest",
        ),
        (
            TESTS
            | {
                "requirements.txt": "flask",
                "requirements-dev.txt": "pytest",
                "requirements-docs.txt": "sphinx",
            },
            f"{PIP} -r requirements.txt -r requirements-dev.txt",
        ),
        (
            TESTS | {"requirements/base.txt": "flask", "requirements/test.txt": "pytest"},
            f"{PIP} -r requirements/base.txt -r requirements/test.txt",
        ),
        (
            {"package.json": package()} | under("web", NPM) | empty("package-lock.json"),
            f"{NPM_CI} && (cd web && {NPM_CI})",
        ),
    ],
)
def test_the_setup(files, setup):
    assert detect(tree(files)).setup == setup


def test_pip_stands_in_for_a_missing_uv():
    recipe = detect(tree(UV | {"pyproject.toml": PROJECT + GROUP}, missing=["uv"]))
    assert (recipe.setup, recipe.check, recipe.programs) == (
        f"{PIP} -e . 'pytest>=8'",
        VENV_PYTEST,
        ("python3",),
    )


@pytest.mark.parametrize(
    ("manifest", "flags"),
    [
        ('[tool.poetry.dev-dependencies]\npytest = "*"\n', ""),
        ('[tool.poetry.group.qa]\noptional = true\ndependencies = {pytest = "*"}\n', " --with=qa"),
        (PROJECT + EXTRA, " --extras=dev"),
        (PROJECT + GROUP, ""),
    ],
)
def test_poetry_installs_what_brings_pytest(manifest, flags):
    setup = detect(tree(TESTS | {"pyproject.toml": manifest, "poetry.lock": ""})).setup
    assert setup.endswith(f"poetry install --no-interaction{flags}")


@pytest.mark.parametrize(
    ("files", "folder", "check", "setup"),
    [
        (WORKSPACE, "packages/app", "npm test", f"(cd ../.. && {NPM_CI})"),
        (WORKSPACE | under("packages/old", NPM), "packages/old", "npm test", NPM_CI),
        (UV_WORKSPACE, "libs/a", UV_PYTEST, "(cd ../.. && uv sync --locked --all-packages)"),
        (
            {"Cargo.toml": "[workspace]", "Cargo.lock": "", "a/Cargo.toml": CRATE},
            "a",
            "cargo test --locked",
            None,
        ),
        (
            {"pom.xml": "<module>a</module>", "a/pom.xml": ""},
            "a",
            "(cd .. && mvn -B test -pl a -am)",
            None,
        ),
        (
            empty("settings.gradle gradlew gradle/wrapper/gradle-wrapper.jar a/build.gradle"),
            "a",
            "../gradlew test --no-daemon",
            None,
        ),
    ],
)
def test_a_member_installs_at_its_root_and_tests_itself(files, folder, check, setup):
    assert detect(tree(files), folder)[:2] == (check, setup)


@pytest.mark.parametrize(
    ("scripts", "rebuild"),
    [
        ({"prepare": "husky install || true", "preinstall": "npx only-allow npm"}, None),
        ({"prepare": "husky && tsc"}, "npm run prepare"),
        ({"postinstall": "prisma generate"}, "npm run postinstall"),
    ],
)
def test_install_scripts_that_build_are_repeated(scripts, rebuild):
    recipe = detect(tree({"package.json": package("jest", scripts)}))
    assert (recipe.rebuild, recipe.always_rebuild) == (rebuild, bool(rebuild))


@pytest.mark.parametrize(
    ("folder", "project"),
    [
        ("", ""),
        ("docs", ""),
        ("specs/001-x", ""),
        ("a/b", ""),
        ("web", "web"),
        ("web/src/parts", "web"),
        ("tools", ""),
    ],
)
def test_the_project_that_a_folder_belongs_to(folder, project):
    files = {
        "pyproject.toml": PROJECT,
        "docs/Makefile": "check:\n",
        "tools/package.json": package(),
    }
    files |= empty(
        "docs/conf.py docs/requirements.txt specs/001-x/tasks.md a/b/tests/test_b.py"
    ) | under("web", NPM)
    assert project_folder(tree(files), folder) == project


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "a = " + "[" * 5000,
        "[1]",
        "\0",
        '{"scripts": {"test": 1}, "workspaces": [1, "["], "dependencies": {"a": null}, "exports": 3}',
        "project = 1\ntool = {uv = {workspace = 2, sources = {a = [1]}}}",
        'dependency-groups = {a = [{include-group = "a"}]}',
        "workspace = 1\npackage = {name = []}",
        "packages: 2026-13-45",
    ],
    ids=range(9),
)
@pytest.mark.parametrize("lockfile", ["uv.lock", "poetry.lock", "pnpm-workspace.yaml"])
def test_a_malformed_manifest_still_gives_a_guess(text, lockfile):
    names = f"package.json pyproject.toml setup.py setup.cfg tox.ini Cargo.toml go.work pom.xml Makefile {lockfile}"
    files = dict.fromkeys(names.split(), text) | TESTS
    broken = tree(files | under("a", files))
    assert "pytest" in detect(broken).check and "pytest" in detect(broken, "a").check
    assert "package.json" in install_inputs(broken)


def test_a_large_tree_costs_few_reads():
    files = {
        f"area{number % 50}/part{number % 997}/file{number}.py": "" for number in range(50_000)
    }
    reads = []
    recipe = detect(tree(files | under("web", NPM), reads=reads))
    assert recipe == Recipe("(cd web && npm test)", f"(cd web && {NPM_CI})", programs=("npm",))
    assert reads == ["web/package.json"]
