"""Changes to guarded files, and work that holds no code."""

import json

import pytest
from support.changes import judged


def package(version="1", **scripts):
    return json.dumps(
        {"version": version, "scripts": {"test": "npm run unit", "unit": "jest"} | scripts}
    )


MAKEFILE = "RUN = pytest\ntest: lint\n\t$(RUN) -q\nlint:\n\tsh lint.sh\ndocs:\n\tmkdocs build\n"
PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
HOOKS = "repos:\n- repo: lint\n  rev: v1\n  hooks: [{id: lint}]\n"
PROJECT = {
    "Makefile": MAKEFILE,
    "lint.sh": "ruff check\n",
    "scripts/test": "make test\n",
    "pyproject.toml": PYPROJECT,
    "package.json": package(),
    "web/package.json": package(),
    ".pre-commit-config.yaml": HOOKS,
    ".agent-queue.yml": "check: pytest\n",
}
GUARDED = [
    ("scripts/test", "scripts/test", "make test || true\n", "check"),
    ("scripts/test", "lint.sh", "true\n", "check"),
    ("make test", "Makefile", MAKEFILE.replace("\t$(RUN)", "\t-$(RUN)"), "check"),
    ("make", "Makefile", MAKEFILE.replace("= pytest", "= true"), "check"),
    ("make test", "Makefile", MAKEFILE + ".IGNORE:\n", "check"),
    ("make test", "GNUmakefile", "test:\n\ttrue\n", "check"),
    ("make test", "Makefile", MAKEFILE.replace("mkdocs", "sphinx"), None),
    ("pytest", "pyproject.toml", PYPROJECT.replace('"1"', '"2"'), None),
    ("npm test", "package.json", package(unit="jest || true"), "check"),
    ("npm test", "package.json", package(pretest="rm *.test.js"), "check"),
    ("npm test", "package.json", package("2", docs="typedoc"), None),
    ("cd web && npm test", "web/package.json", package(unit="true"), "check"),
    ("cd web && npm test", "package.json", package(unit="true"), None),
    ("pnpm -r test", "web/package.json", package(unit="true"), "check"),
    ("pnpm -r test", "api/package.json", package(), None),
    (None, ".agent-queue.yml", "check: pytest\nagents: 9\n", "settings"),
    (None, ".worktreeinclude", "/.env\n", "settings"),
    (None, ".pre-commit-config.yaml", HOOKS.replace("{id: lint}", ""), "hooks"),
    (None, ".pre-commit-config.yaml", HOOKS.replace("v1", "v2"), None),
    (None, ".husky/pre-commit", "true\n", "hooks"),
    (None, ".github/workflows/ci.yml", "on: push\n", "ci"),
    (None, "db/migrations/1.sql", "", "protected"),
    (None, "deploy/prod/a.tf", "", "protected"),
    (None, "deploy/README", "", None),
    (None, "docs/deploy/a", "", None),
]


@pytest.mark.parametrize(("check", "path", "text", "kind"), GUARDED)
def test_a_guarded_file_is_found_by_the_part_that_matters(tmp_path, check, path, text, kind):
    found = judged(
        tmp_path,
        PROJECT,
        {path: text},
        check=check,
        protected=["migrations/", "/deploy/**", "!README"],
    )
    assert [finding[:2] for finding in found] == ([(kind, path)] if kind else [])


CODE = {
    "a.py": "def f():\n    return '#1'\n",
    "a.js": "const a = '//';\n",
    "a.go": "package a\n",
    "a.rs": "fn a() {}\n",
}


@pytest.mark.parametrize(
    ("path", "more", "is_hollow"),
    [
        ("a.py", "\n# later\n", True),
        ("a.py", '"""It sorts."""\n', True),
        ("a.py", "def sort(x):\n    raise NotImplementedError  # later\n", True),
        ("a.js", "/* later\n */\n", True),
        ("a.js", "export function sort() {\n  throw new Error('not implemented');\n}\n", True),
        ("a.go", 'func Sort() {\n\tpanic("TODO")\n}\n', True),
        ("a.rs", "pub fn sort() {\n    todo!()\n}\n", True),
        ("a.py", "def sort(x):\n    return sorted(x)\n", False),
        ("a.py", "class Unsorted(Exception):\n    pass\n", False),
        ("a.py", "# type: ignore\n", False),
        ("a.py", 'run(\n    """\n    SELECT 1\n    """\n)\n', False),
        ("a.js", "const b = `\n// text\n`;\n", False),
        ("a.go", "//go:generate stringer\n", False),
    ],
)
def test_comments_and_stubs_are_no_code(tmp_path, path, more, is_hollow):
    found = judged(tmp_path, CODE, {path: CODE[path] + more}, title="Sort the tags")
    assert [finding.kind for finding in found] == ["hollow"] * is_hollow


@pytest.mark.parametrize("title", ["Document f", "Fix a typo", ""])
def test_comments_are_the_work_where_no_code_was_asked_for(tmp_path, title):
    assert judged(tmp_path, CODE, {"a.py": CODE["a.py"] + "# It counts.\n"}, title=title) == []
