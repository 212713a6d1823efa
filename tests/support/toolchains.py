"""A small project for each toolchain, which its real tools install and test offline."""

import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from support.world import ROOT, Place, missing_tool, required

PRIVATE = ROOT / ".test-tools"
WHEELS = PRIVATE / "wheels"
DEBIAN_MAVEN = Path("/usr/share/maven-repo")
DEBIAN_JARS = Path("/usr/share/java")
RUSTUP_HOME = os.environ.get(
    "RUSTUP_HOME", str(Path.home() / ".rustup")
)  # read before a test replaces HOME


class Project(NamedTuple):
    files: dict[str, str]
    sound: dict[str, str]  # a change that passes
    breaking: dict[str, str]  # a change that fails
    tools: Callable[
        [Path, Path], dict[str, str]
    ]  # given the project's folder and one on PATH, gives the environment
    lock: str | None = None


def prepared(name, folder):
    """Writes the project and its lockfile into the folder, and returns the environment that it needs."""
    project = PROJECTS[name]
    programs = Path(os.environ["HOME"]) / f"bin-{name}"
    programs.mkdir(exist_ok=True)
    Place(folder).write(project.files)
    environment = project.tools(folder, programs) | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"
    }
    if project.lock:
        result = shell(project.lock, folder, environment)
        assert result.returncode == 0, result.stdout
    return environment


def shell(command, folder, environment):
    pipes = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
        "text": True,
    }
    return subprocess.run(
        ["sh", "-c", command], cwd=folder, env=os.environ | environment, timeout=180, **pipes
    )


def _link(programs, *names, source=None):
    """One by one, as a whole folder of this machine may hold an agent CLI."""
    for name in names:
        found = source / name if source else Path(required(name))
        if not found.exists():
            missing_tool(f"{name} is not installed: run scripts/install-test-toolchains")
        (programs / name).unlink(missing_ok=True)
        (programs / name).symlink_to(found)


def _changes(path, source):
    """Every project adds two numbers."""
    return {path: source.replace("a + b", "b + a")}, {path: source.replace("a + b", "a - b")}


# Python


def _pip_tools(folder, programs):
    if not WHEELS.is_dir():
        missing_tool("the wheels are missing: run scripts/install-test-toolchains")
    # uv makes no environment from the Python of another one.
    _link(programs, "python3", source=Path(sys.base_prefix) / "bin")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(WHEELS)}


def _uv_tools(folder, programs):
    _link(programs, "uv", source=PRIVATE / "python/bin")
    settings = Path(os.environ["HOME"]) / "uv.toml"
    settings.write_text(f'offline = true\nno-index = true\nfind-links = ["{WHEELS}"]\n')
    return _pip_tools(folder, programs) | {"UV_CONFIG_FILE": str(settings)}


def _poetry_tools(folder, programs):
    """Poetry has no index on disk, so pytest and all that it needs are named by their wheels."""
    _link(programs, "poetry", source=PRIVATE / "python/bin")
    with (folder / "pyproject.toml").open("a") as manifest:
        for wheel in sorted(WHEELS.glob("*.whl")):
            Place(folder).write({f"vendor/{wheel.name}": wheel.read_bytes()})
            manifest.write(f'{wheel.name.split("-")[0]} = {{ path = "vendor/{wheel.name}" }}\n')
    return _pip_tools(folder, programs) | {"POETRY_KEYRING_ENABLED": "false"}


def _pyproject(name, rest=""):
    return f"""[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "{name}"
version = "1.0"
description = ""
requires-python = ">=3.11"
{rest}"""


_PYTHON_SOURCE = "def add(a, b):\n    return a + b\n"
_PYTHON_TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
_PYTHON_IGNORED = {".gitignore": ".venv/\n__pycache__/\n.pytest_cache/\n"}
_PYTEST_GROUP = '[dependency-groups]\ntest = ["pytest"]\n'
_PYTEST_EXTRA = '[project.optional-dependencies]\ndev = ["pytest"]\n'
_POETRY = """[tool.poetry]
name = "calc"
version = "1.0"
packages = [{ include = "calc", from = "src" }]

[tool.poetry.dependencies]
python = "^3.11"

[tool.poetry.group.test]
optional = true

[tool.poetry.group.test.dependencies]
"""


def _python(manifest, tools, lock=None):
    path = "src/calc/__init__.py"
    files = _PYTHON_IGNORED | {
        "pyproject.toml": manifest,
        path: _PYTHON_SOURCE,
        "tests/test_calc.py": _PYTHON_TEST,
    }
    return Project(files, *_changes(path, _PYTHON_SOURCE), tools, lock)


def _uv_workspace():
    path = "packages/calc/src/calc/__init__.py"
    uses_calc = 'dependencies = ["calc"]\n[tool.uv.sources]\ncalc = { workspace = true }\n'
    files = _PYTHON_IGNORED | {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["packages/*"]\n' + _PYTEST_GROUP,
        "packages/calc/pyproject.toml": _pyproject("calc"),
        path: _PYTHON_SOURCE,
        "packages/calc/tests/test_calc.py": _PYTHON_TEST.replace("add(2, 3)", "add(5, 0)"),
        "packages/app/pyproject.toml": _pyproject("app", uses_calc),
        "packages/app/src/app/__init__.py": "from calc import add\n",
        "packages/app/tests/test_calc.py": _PYTHON_TEST.replace("from calc", "from app"),
    }
    return Project(files, *_changes(path, _PYTHON_SOURCE), _uv_tools, "uv lock")


# Node


def _node_tools(manager, source="node"):
    def tools(folder, programs):
        _link(programs, "node")
        _link(
            programs,
            manager,
            source=None if manager == "npm" else PRIVATE / source / "node_modules/.bin",
        )
        pack(
            folder / "vendor/five.tgz",
            {"package.json": _package("five"), "index.js": "module.exports = 5;\n"},
        )
        offline = {
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
            "DO_NOT_TRACK": "1",
        }
        if source == "berry":
            return offline | {"YARN_ENABLE_NETWORK": "0", "YARN_ENABLE_TELEMETRY": "0"}
        return offline | {"YARN_DISABLE_SELF_UPDATE_CHECK": "true"}

    return tools


def pack(path, files):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def _package(name, **fields):
    return json.dumps({"name": name, "version": "1.0.0", **fields}, indent=2) + "\n"


_NODE_SOURCE = "exports.add = (a, b) => a + b;\n"
_NODE_TEST = """const assert = require("node:assert");
const { test } = require("node:test");
const { add } = require("./index.js");

test("add", () => assert.equal(add(2, 3), require("five")));
"""
_NODE_IGNORED = {".gitignore": "node_modules/\ndist/\n.pnp.*\n.yarn/\n"}
_NPM_LOCK = "npm install --package-lock-only --no-audit"
_YARN_LOCK = "yarn install --offline && rm -r node_modules"
_BUN_LOCK = "bun install --lockfile-only"
_PNPM_LOCK = "pnpm install --lockfile-only"


def _node(tools, lock, *, runner="node", **fields):
    fields = {"dependencies": {"five": "file:vendor/five.tgz"}} | fields
    if runner == "node":
        fields = {"scripts": {"test": "node --test"}} | fields
    files = _NODE_IGNORED | {
        "package.json": _package("calc", **fields),
        "index.js": _NODE_SOURCE,
        "index.test.js": _NODE_TEST.replace("node:test", f"{runner}:test"),
    }
    return Project(files, *_changes("index.js", _NODE_SOURCE), tools, lock)


def _node_workspace(tools, lock, root, version):
    """The root has no test script, and `app` imports what `calc` builds."""
    path = "packages/calc/source.js"
    build = {"build": "mkdir -p dist && cp source.js dist/index.js"}
    needs = {"calc": version, "five": "file:../../vendor/five.tgz"}
    files = _NODE_IGNORED | {
        "packages/calc/package.json": _package("calc", main="dist/index.js", scripts=build),
        path: _NODE_SOURCE,
        "packages/app/package.json": _package(
            "app", scripts={"test": "node --test"}, dependencies=needs
        ),
        "packages/app/index.js": 'module.exports = require("calc");\n',
        "packages/app/index.test.js": _NODE_TEST,
    }
    return Project(files | root, *_changes(path, _NODE_SOURCE), tools, lock)


_WORKSPACES = {"package.json": _package("root", private=True, workspaces=["packages/*"])}
_YARN_WORKSPACES = {
    "package.json": _package(
        "root", private=True, workspaces=["packages/*"], packageManager="yarn@1.22.22"
    )
}
_BUN_WORKSPACES = _WORKSPACES | {"bunfig.toml": ""}
_PNPM_WORKSPACE = {
    "package.json": _package("root", private=True),
    "pnpm-workspace.yaml": "packages: [packages/*]\n",
}


# Compiled languages


def _c_tools(folder, programs):
    _link(programs, "make", "cc", "as", "ld")
    return {}


def _cargo_tools(folder, programs):
    _link(programs, "cargo", "rustc", "rustdoc", "cc", "as", "ld")
    return {"RUSTUP_HOME": RUSTUP_HOME, "RUSTUP_AUTO_INSTALL": "0", "CARGO_NET_OFFLINE": "true"}


def _cargo():
    """Only the member has a test, which plain `cargo test` leaves out."""
    path = "calc/src/lib.rs"
    source = "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    workspace = '[dependencies]\ncalc = { path = "calc" }\n[workspace]\nmembers = ["calc"]\n'
    files = {
        ".gitignore": "target/\n",
        "Cargo.toml": package.format("app") + workspace,
        "src/main.rs": 'fn main() {\n    println!("{}", calc::add(2, 3));\n}\n',
        "calc/Cargo.toml": package.format("calc"),
        path: source,
        "calc/tests/add.rs": "#[test]\nfn adds() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n",
    }
    return Project(files, *_changes(path, source), _cargo_tools, "cargo generate-lockfile")


def _go_tools(folder, programs):
    _link(programs, "go")
    return {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


def _go():
    """Only the nested module has a test, which `go test ./...` at the root leaves out."""
    path = "calc/calc.go"
    source = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
    test = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }\n'
    files = {
        "go.work": "go 1.18\n\nuse (\n\t.\n\t./calc\n)\n",
        "go.mod": "module example.com/app\n\ngo 1.18\n",
        "main.go": 'package main\n\nimport "example.com/calc"\n\nfunc main() { println(calc.Add(2, 3)) }\n',
        "calc/go.mod": "module example.com/calc\n\ngo 1.18\n",
        path: source,
        "calc/calc_test.go": test,
    }
    return Project(files, *_changes(path, source), _go_tools)


def _make():
    source = "int add(int a, int b) { return a + b; }\n"
    files = {
        ".gitignore": "run-tests\n",
        "Makefile": "check: run-tests\n\t./run-tests\n\nrun-tests: calc.c test.c\n\tcc -o $@ calc.c test.c\n",
        "calc.c": source,
        "test.c": "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n",
    }
    return Project(files, *_changes("calc.c", source), _c_tools)


# The JVM, with Debian's copies of JUnit and of Maven's plugins

_MAVEN_PLUGINS = ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin")
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>calc</artifactId>
  <version>1.0</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
    <forkCount>0</forkCount> <!-- a forked JVM takes ten seconds to end -->
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
  <build><plugins></plugins></build>
</project>
"""
_GRADLE = f"""apply plugin: 'java'

dependencies {{
    testImplementation fileTree(dir: '{DEBIAN_JARS}', include: ['junit4.jar', 'hamcrest.jar'])
}}
"""
_JAVA_SOURCE = "public class Calc {\n    static int add(int a, int b) { return a + b; }\n}\n"
_JAVA_TEST = """public class CalcTest {
    @org.junit.Test
    public void adds() { org.junit.Assert.assertEquals(5, Calc.add(2, 3)); }
}
"""


def _java_tools(programs, program):
    if not (DEBIAN_JARS / "junit4.jar").exists():
        missing_tool("Debian's junit4 is not installed")
    _link(programs, program, "java", "expr", "which", "xargs")
    # Java takes the home folder from the user's account, not from HOME.
    options = f"-Duser.home={os.environ['HOME']} -XX:TieredStopAtLevel=1"
    return {
        "JAVA_HOME": str(Path(required("javac")).resolve().parents[1]),
        "JAVA_TOOL_OPTIONS": options,
    }


def _gradle_tools(folder, programs):
    return _java_tools(programs, "gradle") | {"GRADLE_USER_HOME": f"{os.environ['HOME']}/.gradle"}


def _maven_tools(folder, programs):
    plugins = ""
    for plugin in _MAVEN_PLUGINS:
        jars = DEBIAN_MAVEN.glob(f"org/apache/maven/plugins/{plugin}/*/*.jar")
        versions = [jar.parent.name for jar in jars]
        if not versions:
            missing_tool(f"Debian's {plugin} is not installed")
        plugins += (
            f"<plugin><artifactId>{plugin}</artifactId><version>{versions[0]}</version></plugin>"
        )
    settings = f"<settings><offline>true</offline><localRepository>{DEBIAN_MAVEN}</localRepository></settings>"
    Place(os.environ["HOME"]).write({".m2/settings.xml": settings})
    Place(folder).write({"pom.xml": _POM.replace("<plugins>", f"<plugins>{plugins}")})
    return _java_tools(programs, "mvn")


def _java(build, tools):
    path = "src/main/java/Calc.java"
    files = {
        ".gitignore": "target/\nbuild/\n.gradle/\n",
        path: _JAVA_SOURCE,
        "src/test/java/CalcTest.java": _JAVA_TEST,
    }
    return Project(files | build, *_changes(path, _JAVA_SOURCE), tools)


PROJECTS = {
    "uv-group": _python(_pyproject("calc", _PYTEST_GROUP), _uv_tools, "uv lock"),
    "uv-extra": _python(_pyproject("calc", _PYTEST_EXTRA), _uv_tools, "uv lock"),
    "uv-workspace": _uv_workspace(),
    "poetry": _python(_POETRY, _poetry_tools, "poetry lock"),
    "pip": _python(_pyproject("calc", _PYTEST_EXTRA), _pip_tools),
    "npm": _node(_node_tools("npm"), _NPM_LOCK),
    "npm-workspaces": _node_workspace(_node_tools("npm"), _NPM_LOCK, _WORKSPACES, "*"),
    "pnpm-workspace": _node_workspace(
        _node_tools("pnpm"), _PNPM_LOCK, _PNPM_WORKSPACE, "workspace:*"
    ),
    "yarn": _node(_node_tools("yarn"), _YARN_LOCK),
    "yarn-workspaces": _node_workspace(_node_tools("yarn"), _YARN_LOCK, _YARN_WORKSPACES, "1.0.0"),
    "yarn-berry": _node(
        _node_tools("yarn", "berry"),
        "yarn install && rm -r .yarn .pnp.*",
        packageManager="yarn@4.19.0",
    ),
    "bun": _node(_node_tools("bun"), _BUN_LOCK, runner="bun"),
    "bun-workspaces": _node_workspace(
        _node_tools("bun"), _BUN_LOCK, _BUN_WORKSPACES, "workspace:*"
    ),
    "cargo-workspace": _cargo(),
    "go": _go(),
    "gradle": _java(
        {"settings.gradle": "rootProject.name = 'calc'\n", "build.gradle": _GRADLE}, _gradle_tools
    ),
    "maven": _java({"pom.xml": _POM}, _maven_tools),
    "make": _make(),
}
