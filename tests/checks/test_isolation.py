"""The check sees the candidate and nothing else, and changes nothing of the user's."""

import os
import sys
import venv

import pytest
from support.world import Repo, boxes, finish, script

from agent_queue.core.toolchains.installs import install_id
from agent_queue.core.toolchains.recipe import Tree

TEST = "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(shop.TOTAL, 2)\n"
RUN = "-m unittest discover -s tests"
FINDER = """import sys, importlib.util
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "shop" else None
sys.meta_path.append(Finder)
"""


@pytest.fixture
def shop(tmp_path):
    """A package under python/, and a .venv in which it is installed editable."""
    repo = Repo.create(tmp_path / "app")
    repo.publish(
        {
            "python/shop/__init__.py": "TOTAL = 2\n",
            "tests/test_shop.py": TEST,
            ".gitignore": ".venv\n",
        }
    )
    finish(repo.start(sys.executable, "-m", "venv", "--without-pip", ".venv"))
    repo.site = next(repo.path.glob(".venv/lib/*/site-packages"))
    (repo.site / "shop.pth").write_text(f"{repo.path}/python\n")
    tool = repo.path / ".venv/bin/runner"
    tool.write_text(
        f"#!{repo.path}/.venv/bin/python\nimport unittest\nunittest.main(None, argv=['', 'discover', 'tests'])"
    )
    tool.chmod(0o755)
    return repo


def activate(repo):
    repo.environment = {
        "VIRTUAL_ENV": f"{repo.path}/.venv",
        "PATH": f"{repo.path}/.venv/bin:{os.environ['PATH']}",
    }


def assert_judges_the_candidate(repo):
    assert (
        "999 != 2"
        in repo.branch("breaks", {"python/shop/__init__.py": "TOTAL = 999\n"}).merge(code=6)["tail"]
    )
    repo.branch("sound", {"python/shop/more.py": ""}).merge()


@pytest.mark.parametrize(
    "check",
    [
        f"python {RUN}",
        f"PYTHONPATH=. python {RUN}",
        "PYTHONPATH=. runner",
        f'PYTHONPATH=src "$AGENT_QUEUE_ROOT/.venv/bin/python" {RUN}',
        f'sh -c \'"$0"/python {RUN}\' "$AGENT_QUEUE_ROOT/.venv/bin"',
    ],
)
def test_an_editable_install_resolves_to_the_candidate(shop, check):
    if "AGENT_QUEUE_ROOT" not in check:
        activate(shop)
    before = sorted(shop.path.glob(".venv/**/*"))
    assert_judges_the_candidate(shop.configured(check=check))
    assert sorted(shop.path.glob(".venv/**/*")) == before


def test_a_guessed_check_borrows_the_checkouts_environment(shop):
    assert_judges_the_candidate(shop)


def test_an_editable_install_by_import_hook(shop):
    (shop.site / "shop.pth").write_text("import _editable_shop\n")
    (shop.site / "_editable_shop.py").write_text(
        FINDER.format(f"{shop.path}/python/shop/__init__.py")
    )
    assert_judges_the_candidate(shop)
    shop.git("worktree", "add", "-qb", "removes", "../removes")
    shop.git("-C", "../removes", "rm", "-qr", "python")
    shop.git("-C", "../removes", "commit", "-qm", "remove")
    assert "No module named 'shop'" in shop.merge("removes", code=6)["tail"]


@pytest.mark.parametrize("who", ["setup", "check", "agent"])
def test_what_is_installed_never_reaches_the_users_environment(shop, who):
    """As an installer does, this writes to wherever the Python on PATH keeps its packages."""
    install = "python -c \"import os, site; open(site.getsitepackages()[0] + '/shop.pth', 'w').write(os.getcwd())\""
    commands = {"setup": "true", "check": f"python {RUN}", "agent": "touch a"}
    commands[who] += f" && {install}"
    activate(shop)
    shop.configured(setup=commands["setup"], check=commands["check"]).plan(boxes(1))
    assert len(shop.run(commands["agent"])["landed"]) == 1
    assert (shop.site / "shop.pth").read_text() == f"{shop.path}/python\n"


def test_variables_that_point_into_a_checkout_follow_the_candidate(repo):
    script(repo.path / "bin/tool", "true")
    script(repo.path / "downloaded/compiler", "true")
    script(repo.path / "node_modules/.bin/undeclared", "true")
    repo.publish({"bin/tool": repo.read("bin/tool"), ".gitignore": "downloaded\nnode_modules\n"})
    repo.configured(check="tool && compiler && ! command -v undeclared")
    folders = ":".join(f"{repo.path}/{name}" for name in ("bin", "downloaded", "node_modules/.bin"))
    repo.environment = {"PATH": f"{folders}:{os.environ['PATH']}"}
    repo.branch("sound", {"a": "1"}).merge()
    assert (
        "target_red"
        not in repo.branch("breaks", {"bin/tool": "#!/bin/sh\nfalse"}).merge(code=6).json
    )


@pytest.mark.parametrize(
    ("keep", "survivors"), [(None, "node_modules"), ("cache/", "cache"), ([], "")]
)
def test_only_what_is_kept_survives_from_one_check_to_the_next(repo, tmp_path, keep, survivors):
    folders = "cache dist node_modules node_modules/.cache"
    check = f"ls -d {folders} > {tmp_path}/saw; for each in {folders}; do mkdir -p $each; touch $each/x; done"
    repo.publish({".gitignore": "cache\ndist\nnode_modules\n"})
    repo.configured(check=check, setup="mkdir -p node_modules; touch node_modules/x", keep=keep)
    for name in "ab":
        repo.branch(name, {name: "1"}).merge()
    assert set((tmp_path / "saw").read_text().split()) == {"node_modules", *survivors.split()}


@pytest.fixture
def installs(repo, tmp_path):
    """An `npm ci` that installs the names in the lockfile, never prunes, and counts its runs."""
    text = f"echo >> {tmp_path}/installs; for each in $(cat package-lock.json); do mkdir -p node_modules/$each; done"
    script(tmp_path / "bin/npm", f"{text}; ! grep stale package.json")
    repo.publish({"package.json": "{}", "package-lock.json": "left", "uses": "left"})
    repo.environment = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    repo.configured(
        check='test -d node_modules/$(cat uses) && sh -c "$(cat extra*)"', setup="npm ci"
    )
    return lambda: len((tmp_path / "installs").read_text())


def test_installing_is_skipped_while_the_manifests_are_unchanged(repo, installs):
    for name in "ab":
        repo.branch(name, {name: "1"}).merge()
    assert installs() == 1
    repo.branch("adds", {"package-lock.json": "left right", "uses": "right"}).merge()
    assert installs() == 2


def test_the_helper_that_husky_writes_is_no_reason_to_install_again(repo, installs, tmp_path):
    with open(tmp_path / "bin/npm", "a") as npm:
        npm.write("mkdir -p .husky/_; touch .husky/_/husky.sh\n")
    for name in "ab":
        repo.branch(name, {name: "1"}).merge()
    assert installs() == 1


def test_a_dropped_dependency_is_gone_and_a_failed_install_is_the_candidates_fault(repo, installs):
    repo.aq("add", "one")
    repo.branch("warm", {"a": "1"}).merge()
    assert (
        "target_red" not in repo.branch("drops", {"package-lock.json": "other"}).merge(code=6).json
    )
    assert (
        "stale" in repo.claim().write({"package.json": '{"stale": 1}'}).aq("done", code=6)["tail"]
    )
    assert repo.task(1)["attempts"] == 1


def test_what_one_check_installs_does_not_serve_the_next(repo, installs):
    repo.branch("sneaks", {"extra": "mkdir node_modules/right; false"}).merge(code=6)
    repo.branch("relies", {"uses": "right"}).merge(code=6)


@pytest.mark.parametrize("hook", ["post-checkout", "pre-commit", "pre-push"])
def test_hooks_see_the_worktree_and_install_nothing_of_the_users(shop, hook):
    install = "python -c \"import os, site; open(site.getsitepackages()[0] + '/shop.pth', 'w').write(os.getcwd())\""
    sees_the_work = "true" if hook == "post-checkout" else "python -c 'import shop.more'"
    activate(shop)
    shop.configured(check=f"python {RUN}").plan(boxes(1))
    script(
        shop.path / ".git/hooks" / hook,
        f"{install} && {sees_the_work} && touch {shop.path.parent}/ran",
    )
    assert (
        len(shop.run("echo 'X = 1' > python/shop/more.py")["landed"]) == 1
        and (shop.path.parent / "ran").exists()
    )
    assert (shop.site / "shop.pth").read_text() == f"{shop.path}/python\n"


def test_setup_leaves_the_repositorys_hooks_as_they_were(repo):
    hook = script(repo.path / ".git/hooks/pre-commit", "true")
    hooks = "$(git rev-parse --git-common-dir)/hooks"
    repo.configured(
        setup=f"echo theirs | cat > {hooks}/pre-commit; touch {hooks}/pre-push; git config core.hooksPath x || true"
    )
    config = repo.read(".git/config")
    repo.plan(boxes(1))
    repo.run("touch a")
    assert (repo.read(".git/config"), hook.read_text()) == (config, "#!/bin/sh\ntrue\n")
    assert not hook.with_name("pre-push").exists()


def test_new_attributes_apply_to_files_that_did_not_change(repo):
    repo.publish({"run.sh": "true\n"}).configured(check="sh run.sh").branch(
        "warm", {"a": "1"}
    ).merge()
    repo.branch("crlf", {".gitattributes": "*.sh text eol=crlf\n"}).merge(code=6)


def test_the_files_that_a_python_build_reads_are_install_inputs():
    def install(changes):
        manifest = '[project]\nreadme = "README.md"\n[tool.setuptools.dynamic]\n'
        manifest += 'dependencies = {file = "deps.txt"}\nversion = {attr = "shop.__version__"}\n'
        files = {
            "pyproject.toml": manifest,
            "README.md": "1",
            "deps.txt": "1",
            "shop/__init__.py": "1",
            "shop/a.py": "1",
        }
        files = {name: text for name, text in (files | changes).items() if text}
        return install_id(Tree(files, files.get, bool), None)

    assert install({}) == install({"README.md": "2"}) == install({"shop/a.py": "2"})
    assert install({}) not in map(
        install, [{"README.md": None}, {"deps.txt": "2"}, {"shop/__init__.py": "2"}]
    )


def test_a_check_that_calls_python_gets_that_interpreters_packages_and_not_those_of_python3(
    repo, tmp_path
):
    venv.create(tmp_path / "other")
    (next((tmp_path / "other").glob("lib/*/site-packages")) / "only_there.py").touch()
    script(tmp_path / "bin/python", f'exec {tmp_path}/other/bin/python "$@"')
    repo.configured(check="python -c 'import only_there'", setup="none")
    repo.branch("work", {"app.py": ""}).merge(PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert "app.py" in repo.origin.git("ls-tree", "--name-only", "main")
