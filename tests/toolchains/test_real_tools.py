import shutil

import pytest
from support.toolchains import PROJECTS, prepared, shell
from support.world import Repo

from agent_queue.core.toolchains.detect import detect
from agent_queue.core.toolchains.empty_runs import ran_no_test
from agent_queue.core.toolchains.recipe import Tree
from agent_queue.sandbox import self_test

pytestmark = pytest.mark.toolchain

NEW_PACKAGE = ('"five":', '"six": "file:vendor/five.tgz", "five":')
NEW_MEMBER_PACKAGE = ('"five":', '"six": "file:../../vendor/five.tgz", "five":')
MANIFEST_EDITS = {
    "uv-group": ("pyproject.toml", '"pytest"', '"pytest", "flit_core"'),
    "poetry": ("pyproject.toml", "^3.11", ">=3.11"),
    "npm": ("package.json", *NEW_PACKAGE),
    "npm-workspaces": ("packages/app/package.json", *NEW_MEMBER_PACKAGE),
    "pnpm-workspace": ("packages/app/package.json", *NEW_MEMBER_PACKAGE),
    "yarn": ("package.json", *NEW_PACKAGE),
    "yarn-workspaces": ("packages/app/package.json", *NEW_MEMBER_PACKAGE),
    "yarn-berry": ("package.json", *NEW_PACKAGE),
    "bun": ("package.json", *NEW_PACKAGE),
    "cargo-workspace": ("calc/Cargo.toml", "1.0.0", "1.1.0"),
}
LOCKFILES = {
    "poetry": "poetry.lock",
    "uv-workspace": "uv.lock",
    "npm": "package-lock.json",
    "pnpm-workspace": "pnpm-lock.yaml",
    "yarn-workspaces": "yarn.lock",
    "bun-workspaces": "bun.lock",
}


def published(name, tmp_path):
    repo = Repo.create(tmp_path / "app")
    repo.environment = prepared(name, repo.path)
    return publish_all(repo)


def publish_all(repo):
    repo.git("add", "--all")
    repo.git("commit", "-qm", "project")
    repo.git("push", "-q", "origin", "main")
    return repo


def guess(repo, folder=""):
    blobs = dict.fromkeys(repo.git("ls-files").splitlines(), "")
    return detect(
        Tree(
            blobs, repo.read, lambda name: bool(shutil.which(name, path=repo.environment["PATH"]))
        ),
        folder,
    )


def run_guess(repo, folder=""):
    recipe = guess(repo, folder)
    command = " && ".join(filter(None, [recipe.setup, recipe.rebuild, recipe.check]))
    return shell(command, repo.path / folder, repo.environment)


@pytest.mark.parametrize("name", PROJECTS)
def test_with_a_guessed_check_in_the_sandbox_a_sound_change_lands_and_a_breaking_one_does_not(
    name, tmp_path
):
    repo, project = published(name, tmp_path), PROJECTS[name]
    if self_test.fault() is None:
        repo.write({".agent-queue.yml": "sandbox: on\n"})
    sound = repo.branch("sound", project.sound)
    sound.merge()
    repo.git("pull", "-q", "--ff-only", "origin", "main")
    repo.branch("breaking", project.breaking).merge(code=6)
    for path, text in project.sound.items():
        assert repo.landed(path) == text.strip()


@pytest.mark.parametrize("name", MANIFEST_EDITS)
def test_a_lockfile_that_lags_its_manifest_fails_and_is_left_alone(name, tmp_path):
    repo = published(name, tmp_path)
    path, old, new = MANIFEST_EDITS[name]
    repo.commit({path: repo.read(path).replace(old, new)})
    result = run_guess(repo)
    assert result.returncode != 0 and "lock" in result.stdout.lower(), result.stdout
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("name", LOCKFILES)
def test_a_project_without_a_lockfile_is_given_none(name, tmp_path):
    repo = published(name, tmp_path)
    repo.git("rm", "-q", LOCKFILES[name])
    repo.git("commit", "-qm", "unlock")
    result = run_guess(repo)
    assert result.returncode == 0, result.stdout
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "name", ["uv-workspace", "npm-workspaces", "pnpm-workspace", "bun-workspaces"]
)
def test_a_member_is_installed_with_its_workspace(name, tmp_path):
    result = run_guess(published(name, tmp_path), "packages/app")
    assert result.returncode == 0 and not ran_no_test(result.stdout), result.stdout


def test_uv_gets_pytest_where_the_project_does_not_declare_it(tmp_path):
    repo = published("uv-group", tmp_path)
    repo.write({"pyproject.toml": repo.read("pyproject.toml").replace('"pytest"', "")})
    assert shell("uv lock", repo.path, repo.environment).returncode == 0
    assert "1 passed" in run_guess(publish_all(repo)).stdout


def test_cargo_forgets_what_an_earlier_build_script_wrote(tmp_path):
    repo = published("cargo-workspace", tmp_path)
    writes = 'fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", "").unwrap(); }\n'
    source = repo.read("calc/src/lib.rs") + 'include!(concat!(env!("OUT_DIR"), "/made.rs"));\n'
    assert (
        run_guess(repo.commit({"calc/build.rs": writes, "calc/src/lib.rs": source})).returncode == 0
    )

    repo.commit({"calc/build.rs": "fn main() {}\n"})
    repo.git("clean", "-ffdx", *(f"--exclude={line}" for line in guess(repo).keep))
    assert list(repo.path.glob("target/debug/deps/*.rlib"))
    result = run_guess(repo)
    assert result.returncode != 0 and "made.rs" in result.stdout


@pytest.mark.parametrize(
    ("name", "path", "old", "new"),
    [
        (
            "uv-group",
            "tests/test_calc.py",
            "def test",
            "import pytest\n@pytest.mark.skip\ndef test",
        ),
        ("pnpm-workspace", "packages/app/index.test.js", 'test("add"', 'test.skip("add"'),
        ("bun", "index.test.js", 'test("add"', 'test.skip("add"'),
        ("cargo-workspace", "calc/tests/add.rs", "#[test]", "#[test]\n#[ignore]"),
        ("go", "calc/calc_test.go", "TestAdd", "checkAdd"),
        (
            "maven",
            "src/test/java/CalcTest.java",
            "@org.junit.Test",
            "@org.junit.Test @org.junit.Ignore",
        ),
    ],
)
def test_a_run_that_skips_every_test_is_seen(name, path, old, new, tmp_path):
    repo = published(name, tmp_path)
    result = run_guess(repo.commit({path: repo.read(path).replace(old, new)}))
    assert result.returncode == 0 and ran_no_test(result.stdout), result.stdout
