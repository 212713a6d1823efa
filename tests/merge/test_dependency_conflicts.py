"""Dependencies and imports merge without an agent. A script stands in for the package manager."""

import json
import os

import pytest
from support.world import script

# It lists what the manifest needs, and writes another file that must not land.
LOCKER = """echo "$PWD $*" >> "$CALLS"
grep '": "[0-9]' package.json | tr -d ' ,' > yarn.lock
echo stray > README.md
"""


def needing(**versions):
    lock = "".join(f'"{name}":"{version}"\n' for name, version in versions.items())
    manifest = json.dumps({"dependencies": versions}, indent=2) + "\n"
    return {"package.json": manifest, "yarn.lock": lock}


def with_locker(repo, text=LOCKER, **settings):
    programs = repo.path.with_name("programs")
    programs.mkdir()
    script(programs / "yarn", text)
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    repo.environment |= {"PATH": path, "CALLS": str(programs / "calls")}
    repo.configured(**{"setup": "true", "sandbox": "off"} | settings)
    repo.publish(needing(m="1") | {"README.md": "ours\n", ".gitignore": "node_modules/\n"})
    return programs / "calls"


def land_both(repo, one, other, code=0):
    first, second = repo.branch("one", one), repo.branch("other", other)
    first.merge()
    second.merge(code=code)


@pytest.mark.parametrize("other", [{"m": "1", "n": "1"}, {"a": "1", "m": "1"}])
def test_only_the_lock_file_is_taken_from_the_tool_even_if_git_could_merge_it(repo, other):
    calls = with_locker(repo)
    land_both(repo, needing(m="1", z="1"), needing(**other))
    for name, text in needing(**other, z="1").items():
        assert repo.landed(name) == text.strip()
    assert repo.landed("README.md") == "ours"
    (call,) = calls.read_text().splitlines()
    assert "--ignore-scripts" in call and not call.startswith(f"{repo.path} ")


@pytest.mark.parametrize(
    ("locker", "reason"),
    [
        ("echo no network; exit 1", "no network"),
        ("echo https://mirror.example/n.tgz >> yarn.lock", "an address that the project"),
    ],
)
def test_a_lock_file_that_cannot_be_made_again_is_a_conflict(repo, locker, reason):
    with_locker(repo, locker)
    land_both(repo, needing(m="1", z="1"), needing(m="1", n="1"), code=5)
    assert reason in (repo.project.folder / "decisions.log").read_text()


def test_a_tool_that_hangs_is_not_started_again(repo):
    calls = with_locker(repo, 'echo >> "$CALLS"; tail -f /dev/null', check_timeout="6s")
    land_both(repo, needing(m="1", z="1"), needing(m="1", n="1"), code=5)
    assert calls.read_text() == "\n"
    assert "timed out" in (repo.project.folder / "decisions.log").read_text()


def test_two_versions_conflict_though_git_merges_them_cleanly(repo):
    base = '[project]\ndependencies = [\n  "k",\n  "l",\n  "m",\n]\n'
    repo.configured(setup="true").publish({"pyproject.toml": base})
    one = base.replace('  "k"', '  "a==1",\n  "k"')
    other = base.replace('"m",\n', '"m",\n  "a==2",\n')
    land_both(repo, {"pyproject.toml": one}, {"pyproject.toml": other}, code=5)


def test_new_imports_of_both_sides_are_kept(repo):
    repo.configured().publish({"app.py": "import abc\n"})
    land_both(repo, {"app.py": "import abc\nimport re\n"}, {"app.py": "import abc\nimport os\n"})
    assert repo.landed("app.py") == "import abc\nimport os\nimport re"


@pytest.mark.parametrize("can_lock", [True, False])
def test_a_repair_gets_merged_dependencies_and_no_markers_in_the_lock_file(repo, can_lock):
    setup = "mkdir -p node_modules && cp package.json node_modules/installed"
    with_locker(repo, LOCKER if can_lock else "exit 1", setup=setup)
    rival = repo.branch("rival", needing(m="1", z="1") | {"README.md": "rival\n"})
    work = repo.branch("work", needing(m="1", n="1") | {"README.md": "work\n"})
    seen = repo.path.with_name("seen")
    seen.mkdir()
    repo.plan("- [ ] Add n\n")
    repo.run(
        f"""if [ ! -e {seen}/first ]; then
            touch {seen}/first
            cp {work.path}/package.json {work.path}/yarn.lock {work.path}/README.md .
            unset GIT_DIR GIT_WORK_TREE
            cd {rival.path} && git pull -q --rebase origin main && git push -q origin HEAD:main
        else
            cat > {seen}/brief
            cp package.json yarn.lock node_modules/installed {seen}
            printf 'rival\\nwork\\n' > README.md
        fi
        echo DONE"""
    )

    both = needing(m="1", n="1", z="1")
    assert (seen / "package.json").read_text() == both["package.json"]
    if can_lock:
        assert (seen / "installed").read_text() == both["package.json"]
        assert (seen / "yarn.lock").read_text() == both["yarn.lock"]
    else:
        assert (seen / "yarn.lock").read_text() == needing(m="1", z="1")["yarn.lock"]
        assert "Make yarn.lock again" in (seen / "brief").read_text()
