"""For each package manager, a project and local packages that a task can add to it, offline."""

import json
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

from support import toolchains
from support.world import Place


class Manager(NamedTuple):
    project: str  # of `toolchains.PROJECTS`
    add: str  # the command that adds the package $NAME
    manifest: str
    lock: str


_TARBALL = '"$NAME@file:vendor/$NAME.tgz"'
_WHEEL = '"./vendor/$NAME-1.0-py3-none-any.whl"'
_GO_GET = """go get "example.com/$NAME@v1.0.0"
printf 'package main\\n\\nimport _ "example.com/%s"\\n' "$NAME" > "$NAME.go"
go mod tidy"""
# `poetry add` would write the path of the agent's own worktree.
_POETRY_ADD = """WHEEL=vendor/$NAME-1.0-py3-none-any.whl
printf '%s = { path = "%s" }\\n' "$NAME" "$WHEEL" >> pyproject.toml
poetry lock"""
MANAGERS = {
    "npm": Manager(
        "npm", f"npm install --no-audit {_TARBALL}", "package.json", "package-lock.json"
    ),
    "pnpm": Manager("pnpm-workspace", f"pnpm add -w {_TARBALL}", "package.json", "pnpm-lock.yaml"),
    "yarn": Manager("yarn", f"yarn add --offline {_TARBALL}", "package.json", "yarn.lock"),
    "yarn-berry": Manager("yarn-berry", f"yarn add {_TARBALL}", "package.json", "yarn.lock"),
    "uv": Manager("uv-group", f"uv add --no-sync {_WHEEL}", "pyproject.toml", "uv.lock"),
    "poetry": Manager("poetry", _POETRY_ADD, "pyproject.toml", "poetry.lock"),
    "cargo": Manager(
        "cargo-workspace",
        'cargo add --path "vendor/$NAME" && cargo update --workspace',
        "Cargo.toml",
        "Cargo.lock",
    ),
    "go": Manager("go", _GO_GET, "go.mod", "go.sum"),
}


def prepared(name, folder, packages):
    """Write the project and the packages that may be added, and return its environment."""
    manager = MANAGERS[name]
    environment = toolchains.prepared(manager.project, folder)
    (folder / "vendor").mkdir(exist_ok=True)
    for package in packages:
        _WRITERS[manager.manifest](folder, package)

    if name == "go":
        (folder / "vendor").rmdir()
        (folder / "go.work").unlink()
        test = 'package main\n\nimport "testing"\n\nfunc TestMain_(t *testing.T) { main() }\n'
        Place(folder).write({"main.go": "package main\n\nfunc main() {}\n", "main_test.go": test})
        environment |= {
            "GOPROXY": _go_proxy().as_uri(),
            "GOSUMDB": "off",
            "GOFLAGS": "-modcacherw",
        }
    if name == "cargo":
        with (folder / "Cargo.toml").open("a") as manifest:
            manifest.write('exclude = ["vendor"]\n')
    return environment


def _zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def _tarball(folder, name):
    manifest = json.dumps({"name": name, "version": "1.0.0"})
    toolchains.pack(folder / f"vendor/{name}.tgz", {"package.json": manifest, "index.js": ""})


def _wheel(folder, name):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    _zip(folder / f"vendor/{name}-1.0-py3-none-any.whl", files | {f"{info}/RECORD": record})


def _crate(folder, name):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
    Place(folder / "vendor").write({f"{name}/Cargo.toml": manifest, f"{name}/src/lib.rs": ""})


def _go_proxy():
    return Path(os.environ["HOME"]) / "go-proxy"


def _go_module(_folder, name):
    module = f"example.com/{name}"
    manifest = f"module {module}\n\ngo 1.18\n"
    versions = _go_proxy() / module / "@v"
    sources = {"go.mod": manifest, "code.go": f"package {name}\n"}
    _zip(
        versions / "v1.0.0.zip", {f"{module}@v1.0.0/{path}": text for path, text in sources.items()}
    )
    Place(versions).write(
        {"list": "v1.0.0\n", "v1.0.0.mod": manifest, "v1.0.0.info": '{"Version": "v1.0.0"}'}
    )


_WRITERS = {
    "package.json": _tarball,
    "pyproject.toml": _wheel,
    "Cargo.toml": _crate,
    "go.mod": _go_module,
}
