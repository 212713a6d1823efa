"""A likely check and set-up command, from the files of a project."""

import re
from pathlib import Path
from typing import NamedTuple


class Commands(NamedTuple):
    check: str | None = None
    setup: str | None = None


_NODE_MANAGERS = (
    ("pnpm-lock.yaml", Commands("pnpm test", "pnpm install --frozen-lockfile")),
    ("yarn.lock", Commands("yarn test", "yarn install --frozen-lockfile")),
    ("package.json", Commands("npm test", "npm install --no-save --no-audit --no-fund")),
)
_BY_FILE = (
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("gradlew", "./gradlew test"),
    ("pom.xml", "mvn -q test"),
    ("mix.exs", "mix test"),
)


def guess_commands(root: Path) -> Commands:
    def mentions(name: str, pattern: str) -> bool:
        return (root / name).is_file() and bool(re.search(pattern.encode(), (root / name).read_bytes(), re.MULTILINE))

    for script in ("scripts/test", "script/test"):
        if (root / script).is_file():
            return Commands(script)
    if mentions("package.json", r'"test"\s*:\s*"(?!echo \\"Error: no test)'):
        return next(commands for name, commands in _NODE_MANAGERS if (root / name).exists())
    if tests := _python_tests(root):
        return Commands(_python_check(root, tests))
    if mentions("Makefile", r"^test\s*:"):
        return Commands("make test")
    return Commands(next((check for name, check in _BY_FILE if (root / name).exists()), None))


def _python_tests(root: Path) -> Path | None:
    patterns = ("test_*.py", "test*/test_*.py", "test*/*_test.py", "test*/*/test_*.py")
    return next((path for pattern in patterns for path in root.glob(pattern)), None)


def _python_check(root: Path, sample: Path) -> str:
    if (root / "uv.lock").exists():
        return "uv run pytest -q"
    # A worktree has no virtual environment, so the main checkout lends its own.
    venv = next((name for name in (".venv", "venv") if (root / name / "bin" / "python").exists()), None)
    python = f'"$AGENT_QUEUE_ROOT/{venv}/bin/python"' if venv else "python3"
    has_pytest = any(root.glob(f"{venv}/lib/*/site-packages/pytest"))
    runner = "pytest -q"
    if not has_pytest and b"unittest.TestCase" in sample.read_bytes():
        runner = f"unittest discover -s {sample.relative_to(root).parts[0] if sample.parent != root else '.'}"
    # An editable install points at the main checkout. The path must come first, or the old code is tested.
    return f"{'PYTHONPATH=src ' if (root / 'src').is_dir() else ''}{python} -m {runner}"
