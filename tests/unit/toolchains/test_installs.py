import pytest
from support.trees import PIP, empty, package, tree

from agent_queue.core.toolchains.installs import install_inputs, installs_python, is_plain_install


def test_the_inputs_of_an_install():
    inputs = empty(
        ".npmrc .python-version patches/a.patch pnpm-lock.yaml requirements/base.txt shared.txt"
    ) | {
        "package.json": package(
            dependencies={"a": "file:local/a", "b": "link:local/b", "c": "file:c.tar.gz"}
        ),
        "pyproject.toml": '[tool.uv.sources]\nd = {path = "local/d"}\ne = {path = "local/e", editable = true}\n',
        "requirements.txt": "-r shared.txt\n./local/f\n-e ./local/g\n",
    }
    inputs |= empty("c.tar.gz local/a/index.js local/d/d.py local/f/f.py")
    others = empty("README.md index.js local/b/index.js local/e/e.py local/g/g.py")
    assert install_inputs(tree(inputs | others)) == sorted(inputs)


@pytest.mark.parametrize(
    ("command", "is_plain", "is_python"),
    [
        ("npm ci", True, False),
        ("cd web && corepack enable && CI=1 pnpm install --frozen-lockfile", True, False),
        ("yarn --immutable", True, False),
        ("yarn build", False, False),
        ("npm ci && npm run build", False, False),
        ("npm ci > install.log", False, False),
        ("npm install $(cat packages)", False, False),
        ("uv sync --all-extras", True, True),
        ("uv sync --no-editable", False, True),
        (
            "python3 -m venv .venv && . .venv/bin/activate && pip install -r dev/requirements.txt",
            True,
            True,
        ),
        (f"{PIP} -e '.[dev]' 'pytest>=8'", True, True),
        ("pip install .", False, True),
        ("uv pip install '.[test]'", False, True),
        ("pip install --no-deps -e .", True, False),
        ("pip install --no-build-isolation -e .", True, False),
        ("(cd api && env -u CONDA_PREFIX A=1 poetry install)", True, True),
        ("make generate; pipenv sync", False, True),
        ("echo pip install", False, False),
        ("pip install 'unclosed", False, False),
        ("", False, False),
    ],
)
def test_what_a_setup_command_does(command, is_plain, is_python):
    assert (is_plain_install(command), installs_python(command)) == (is_plain, is_python)
