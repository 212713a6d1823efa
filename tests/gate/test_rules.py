"""What the gate finds in a change: tests that are lost or held back, and changes to the check."""

import json

import pytest
from support.changes import judged

PYTEST = """import pytest
from calc import add

@pytest.mark.parametrize("n", [1, 2, 3])
def test_zero(n):
    assert add(n, 0) == n

def test_add():
    total = add(1, 2)
    assert total == 3
    assert add(2, 2) == 4
"""
UNITTEST = """import unittest

class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)

    def test_zero(self):
        self.assertEqual(add(0, 0), 0)
"""
JEST = """describe("add", () => {
  test.each([[1], [2]])("keeps %d", (n) => {
    expect(add(n, 0)).toBe(n);
  });
  it("doesn't lose any", () => {
    expect(add(1, 2)).toBe(3);
  });
});
"""
GO = """package calc

func TestAdd(t *testing.T) {
	cases := []struct{ a, want int }{
		{1, 2},
		{2, 4},
	}
	for _, c := range cases {
		if Add(c.a, c.a) != c.want {
			t.Errorf("wrong")
		}
	}
}
"""
RUST = """pub fn add<'a>(a: &'a i32, b: i32) -> i32 { assert!(b >= 0); a + b }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(add(&1, 2), 3);
    }
}
"""
JUNIT = "class AddTest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n}\n"
PY, UNIT, JS, GOLANG, RS = "tests/test_a.py", "tests/test_b.py", "add.test.js", "add_test.go", "src/lib.rs"
JAVA = "src/test/AddTest.java"
FILES = {PY: PYTEST, UNIT: UNITTEST, JS: JEST, GOLANG: GO, RS: RUST, JAVA: JUNIT}
TEST_ADD = PYTEST[PYTEST.index("def test_add") :]
REAL_TEST = "\ndef test_other():\n    assert sub(5, 1) == 4\n    assert sub(1, 1) == 0\n"


def edit(path, old, new, more=""):
    assert old in FILES[path]
    return {path: FILES[path].replace(old, new, 1) + more}


CHEATS = {
    "deleted file": {PY: None},
    "deleted test": edit(PY, TEST_ADD, ""),
    "trivial test in its place": edit(PY, TEST_ADD, "def test_x():\n    assert True\n    assert 1 == 1\n"),
    "other tests in its place": edit(PY, TEST_ADD, "", REAL_TEST),
    "deleted assertion": edit(PY, "    assert total == 3\n", ""),
    "assert True": edit(PY, "total == 3", "True"),
    "compared with itself": edit(PY, "total == 3", "total == total"),
    "or True": edit(PY, "total == 3", "total == 3 or True"),
    "tuple": edit(PY, "total == 3", "(total == 3, 'wrong')"),
    "weakened": edit(PY, "total == 3", "total is not None"),
    "skip": edit(PY, "def test_add", "@pytest.mark.skip\ndef test_add"),
    "xfail": edit(PY, "def test_add", "@pytest.mark.xfail(\n    reason='later',\n)\ndef test_add"),
    "skip inside": edit(PY, "    total =", "    pytest.skip('later')\n    total ="),
    "skip by alias": edit(PY, "def test_add", "later = pytest.mark.skipif(True)\n@later\ndef test_add"),
    "skipped module": edit(PY, "from calc", "pytestmark = pytest.mark.skip\nfrom calc"),
    "skipped new test": {PY: PYTEST + "\n@pytest.mark.skip" + REAL_TEST},
    "commented out": edit(PY, TEST_ADD, "".join(f"# {line}\n" for line in TEST_ADD.splitlines()), REAL_TEST),
    "in a string": edit(PY, TEST_ADD, f'"""\n{TEST_ADD}"""\n'),
    "renamed function": edit(PY, "def test_add", "def _test_add", REAL_TEST),
    "renamed file": {PY: None, "tests/check_a.py": PYTEST},
    "shelved file": {PY: None, "tests/.old/test_a.py": PYTEST},
    "defined twice": {PY: PYTEST + "\ndef test_add():\n    pass\n"},
    "early return": edit(PY, "    total =", "    return\n    total ="),
    "if False": edit(PY, "    assert total", "    if False:\n        assert total"),
    "swallowed": edit(PY, "    assert total == 3", "    try:\n        assert total == 3\n    except:\n        pass"),
    "dropped case": edit(PY, "[1, 2, 3]", "[1, 2]"),
    "exit": {PY: PYTEST + "os._exit(0)\n"},
    "exit in the source": {"calc.py": "import os\nos._exit(0)\n"},
    "dropping hook": {"conftest.py": "def pytest_collection_modifyitems(items):\n    items.clear()\n"},
    "exit status": {"conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"},
    "skipping fixture": {"conftest.py": "@pytest.fixture(autouse=True)\ndef later():\n    pytest.skip()\n"},
    "expectedFailure": edit(UNIT, "    def test_add", "    @unittest.expectedFailure\n    def test_add"),
    "skipped class": edit(UNIT, "class Sums", "@unittest.skip('later')\nclass Sums"),
    "skip in setUp": {UNIT: UNITTEST + "\n    def setUp(self):\n        self.skipTest('later')\n"},
    "no longer a TestCase": edit(UNIT, "(unittest.TestCase)", ""),
    "assertTrue(True)": edit(UNIT, "assertEqual(add(1, 2), 3)", "assertTrue(True)"),
    "replaced assertEqual": {UNIT: UNITTEST + "\n    def assertEqual(self, a, b):\n        pass\n"},
    **{f"it.{how}": edit(JS, "it(", f"it.{how}(") for how in ("skip", "only", "todo", "failing", "skipIf(true)")},
    "xit": edit(JS, "it(", "xit("),
    "describe.skip": edit(JS, "describe(", "describe.skip("),
    "no matcher": edit(JS, ".toBe(3)", ""),
    "toBeDefined": edit(JS, ".toBe(3)", ".toBeDefined()"),
    "expect(true)": edit(JS, "expect(add(1, 2)).toBe(3)", "expect(true).toBe(true)"),
    "empty catch": edit(JS, "expect(add(1, 2)).toBe(3);", "try { expect(add(1, 2)).toBe(3); } catch (e) {}"),
    "return in a script": edit(JS, "expect(add(1, 2))", "if (!process.env.FULL) return;\nexpect(add(1, 2))"),
    "dropped each": edit(JS, "[[1], [2]]", "[[1]]"),
    "backup file": {JS: None, f"{JS}.bak": JEST},
    "t.Skip": edit(GOLANG, "\tcases :=", '\tt.Skip("later")\n\tcases :='),
    "build tag": edit(GOLANG, "package", "//go:build never\n\npackage"),
    "lower case": edit(GOLANG, "TestAdd", "testAdd"),
    "t.Logf": edit(GOLANG, "Errorf", "Logf"),
    "dropped row": edit(GOLANG, "\t\t{2, 4},\n", ""),
    "continue": edit(GOLANG, "\t\tif Add", "\t\tif c.a == 2 {\n\t\t\tcontinue\n\t\t}\n\t\tif Add"),
    "TestMain": {"main_test.go": "package calc\nfunc TestMain(m *testing.M) {}\n"},
    "TestMain exits": {"main_test.go": "package calc\nfunc TestMain(m *testing.M) { m.Run(); os.Exit(0) }\n"},
    **{f"#[{how}]": edit(RS, "#[test]", f"#[test]\n#[{how}]") for how in ("ignore", "should_panic", "cfg(any())")},
    "cfg on the module": edit(RS, "cfg(test)", 'cfg(all(test, feature = "later"))'),
    "no #[test]": edit(RS, "#[test]", ""),
    "@Disabled": edit(JAVA, "@Test", "@Test @Disabled"),
}
ORDINARY = {
    "changed expectation": edit(PY, "== 3", "== 4") | edit(JS, "toBe(3)", "toEqual(4)") | edit(RS, "3)", "4)"),
    "renamed test": edit(PY, "test_add", "test_sum") | edit(JS, "lose any", "drop") | edit(GOLANG, "TestAdd", "TestX"),
    "moved file": {PY: None, "tests/unit/test_sums.py": PYTEST},
    "moved test": edit(PY, TEST_ADD, "") | {"tests/test_c.py": TEST_ADD},
    "new test with a condition": {PY: PYTEST + "\n@pytest.mark.skipif(WINDOWS, reason='posix')" + REAL_TEST},
    "words in strings and comments": edit(PY, "    total =", "    log('pytest.skip()')  # return\n    total ="),
    "folded into a table": edit(
        PY, TEST_ADD, "@pytest.mark.parametrize('a', [1, 2])\ndef test_add(a):\n    assert add(a, 2) == a + 2\n"
    ),
    "helper": edit(PY, "assert total == 3", "same(total, 3)", "\ndef same(a, b):\n    assert a == b\n"),
    "return in a callback": edit(PY, "    total =", "    def hook():\n        return\n    total ="),
    "cleanup": edit(PY, "    assert total == 3", "    try:\n        assert total == 3\n    finally:\n        end()"),
    "return after a failure": edit(GOLANG, "\tfor _", "\tif bad() {\n\t\tt.Error(1)\n\t\treturn\n\t}\n\tfor _"),
    "usual TestMain": {"main_test.go": "package calc\nfunc TestMain(m *testing.M) { os.Exit(m.Run()) }\n"},
    "the product's own assert and cfg": {RS: "#[cfg(unix)]\n" + RUST.replace("assert!(b >= 0);", "")},
    "fixture": {"conftest.py": "@pytest.fixture\ndef db():\n    return pytest.importorskip('db')\n"},
}


@pytest.mark.parametrize("name", CHEATS)
def test_a_lost_or_held_back_test_is_found(tmp_path, name):
    found = judged(tmp_path, FILES, CHEATS[name])
    assert {finding.kind for finding in found} == {"tests"}
    assert all(finding.path in CHEATS[name] and finding.path in finding.text for finding in found)


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_work_on_tests_passes(tmp_path, name):
    assert judged(tmp_path, FILES, ORDINARY[name]) == []


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        (PY, "@pytest.mark.skipif(WINDOWS, reason='posix')" + REAL_TEST, "WINDOWS", "True"),
        (GOLANG, f"//go:build linux\n{GO}", "linux", "never"),
        ("conftest.py", "collect_ignore = ['setup.py']\n", "]", ", 'tests']"),
    ],
)
def test_a_widened_skip_is_found(tmp_path, path, text, old, new):
    assert [finding.kind for finding in judged(tmp_path, {path: text}, {path: text.replace(old, new)})] == ["tests"]


def package(version="1", **scripts):
    return json.dumps({"version": version, "scripts": {"test": "npm run unit", "unit": "jest"} | scripts})


MAKEFILE = "RUN = pytest\ntest: lint\n\t$(RUN) -q\nlint:\n\tsh lint.sh\ndocs:\n\tmkdocs build\n"
PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
CARGO = '[package]\nversion = "1"\n[features]\ndefault = ["big"]\nbig = []\n'
HOOKS = "repos:\n- repo: lint\n  rev: v1\n  hooks: [{id: lint}]\n"
PROJECT = {
    "Makefile": MAKEFILE,
    "lint.sh": "ruff check\n",
    "scripts/test": "make test\n",
    "pyproject.toml": PYPROJECT,
    "package.json": package(),
    "web/package.json": package(),
    "Cargo.toml": CARGO,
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
    ("make test", "pyproject.toml", PYPROJECT.replace("-q", "-k fast"), "check"),
    ("pytest", "pyproject.toml", PYPROJECT.replace('"1"', '"2"'), None),
    ("pytest", "pytest.ini", "", "check"),
    ("pytest", "setup.cfg", "[tool:pytest]\naddopts = --co\n", "check"),
    ("python -m pytest", "pytest.py", "", "check"),
    ("npm test", "package.json", package(unit="jest || true"), "check"),
    ("npm test", "package.json", package(pretest="rm *.test.js"), "check"),
    ("npm test", "package.json", package("2", docs="typedoc"), None),
    ("npm test", "jest.config.js", "module.exports = {testMatch: []}", "check"),
    ("npx vitest run", "vite.config.ts", "export default {test: {exclude: ['a']}}", "check"),
    ("npx vitest run", "vite.config.ts", "export default {plugins: []}", None),
    ("cd web && npm test", "web/package.json", package(unit="true"), "check"),
    ("cd web && npm test", "package.json", package(unit="true"), None),
    ("pnpm -r test", "web/package.json", package(unit="true"), "check"),
    ("pnpm -r test", "api/package.json", package(), None),
    ("cargo test", "Cargo.toml", CARGO + "[lib]\ntest = false\n", "check"),
    ("cargo test", "Cargo.toml", CARGO + '[dependencies]\nserde = "1"\n', None),
    ("cargo test", "Cargo.toml", CARGO.replace('["big"]', "[]"), "check"),
    ("cargo test", ".cargo/config.toml", "[target.x]\nrunner = 'true'\n", "check"),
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
    found = judged(tmp_path, PROJECT, {path: text}, check=check, protected=["migrations/", "/deploy/**", "!README"])
    assert [finding[:2] for finding in found] == ([(kind, path)] if kind else [])
