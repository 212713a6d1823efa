"""What differs on macOS, apart from the sandbox. On Linux, the test plays the Mac's part."""

import os
import re
import shlex
import subprocess
import sys
import unicodedata
from pathlib import Path

import psutil
import pytest
from support.world import ROOT, Place, Repo, boxes, finish, is_alive, script, until

from agent_queue.core.text import folded
from agent_queue.core.toolchains.detect import detect
from agent_queue.git import discovery, lock_files
from agent_queue.git.trees import tree_of
from agent_queue.service.tasklists import list_paths
from agent_queue.system import platform, processes

AS_A_MAC = (
    "from agent_queue.cli import programs; from agent_queue.system import platform; "
    "platform.is_macos = lambda: True; programs.agent_queue()"
)
ASKS_THE_SYSTEM = re.compile(r"sys\.platform|^import platform|\.sysname|from sys import", re.M)


def put_on_path(folder):
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


def test_one_module_asks_which_system_this_is():
    source = ROOT / "agent_queue"
    asking = [
        path.relative_to(source).as_posix()
        for path in source.rglob("*.py")
        if ASKS_THE_SYSTEM.search(path.read_text())
    ]
    assert asking == ["system/platform.py"]


def test_a_run_keeps_a_mac_awake_until_it_ends(repo, tmp_path):
    told = tmp_path / "told"
    script(tmp_path / "bin/caffeinate", f"echo $$ $@ > {told}; exec sleep 600")
    put_on_path(tmp_path / "bin")
    repo.plan(boxes(1))
    work = f"until [ -s {told} ]; do sleep 0.05; done; read pid _ < {told}; kill -0 $pid && touch a"
    run = repo.start(sys.executable, "-c", AS_A_MAC, "run", *repo.agent(work))
    assert "unless you close its lid" in finish(run).err
    keeper, *arguments = told.read_text().split()
    assert arguments == ["-i", "-w", str(run.pid)]
    assert not is_alive(int(keeper))


def fail_to_read(monkeypatch, error):
    def fail(_process):
        raise error

    monkeypatch.setattr(psutil.Process, "environ", fail)
    monkeypatch.setattr(psutil.Process, "cmdline", fail)


@pytest.mark.parametrize("error", [SystemError, OSError])
def test_a_process_that_cannot_be_read_fails_no_command(tmp_path, monkeypatch, error):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE), monkeypatch.context() as patch:
        fail_to_read(patch, error)
        assert processes.run_logged(["true"], tmp_path, os.environ, print, 60).succeeded


@pytest.mark.parametrize("error", [SystemError, OSError])
def test_a_git_that_cannot_be_read_keeps_its_lock(repo, monkeypatch, error):
    git = repo.start("git", "hash-object", "--stdin", stdin=subprocess.PIPE)
    until(lambda: psutil.Process(git.pid).name() == "git")
    lock = repo.path / ".git/index.lock"
    lock.touch()
    with git, monkeypatch.context() as patch:
        fail_to_read(patch, error)
        assert lock_files.may_have_owner(lock, repo.path / ".git")


APPLES = "3.9.6 21.2.4"
OURS = os.path.realpath(sys.executable)


@pytest.mark.parametrize(
    ("installed", "requirement", "chosen"),
    [
        ({"python3": "3.12.1 24.0", "python3.13": "3.13.0 25.0"}, ">=3.10", "python3"),
        ({"python3": APPLES, "python3.12": "3.12.1 24.0"}, ">=3.10", "python3.12"),
        ({"python3": "3.13.0 25.0", "python3.10": "3.10.9 22.3"}, "<3.11", "python3.10"),
        ({"python3": APPLES}, ">=3.10", OURS),
        ({"python3": APPLES}, "", OURS),
        ({"python3": APPLES}, "==3.9.*", "python3"),
        ({"python3": APPLES, "python3.12": "a shim with no version"}, ">=3.10", OURS),
        ({"python3": APPLES}, ">=4", "python3"),
        ({"python3": APPLES}, "any will do", "python3"),
    ],
)
def test_the_python_suits_the_project(tmp_path, installed, requirement, chosen):
    for name, versions in installed.items():
        script(tmp_path / "bin" / name, f"echo {versions}")
    put_on_path(tmp_path / "bin")
    manifest = f'[project]\nname = "a"\nrequires-python = "{requirement}"\n'
    repo = Repo.create(tmp_path / "app", remote=False).commit({"pyproject.toml": manifest})
    recipe = detect(tree_of(repo.path, repo.git("rev-parse", "HEAD")))
    assert shlex.split(recipe.setup)[:3] == [chosen, "-m", "venv"]


@pytest.fixture
def apfs(monkeypatch):
    """Have a file found by any spelling of its name, where the disk itself does not do so."""

    def exists(path):
        return folded(Path(path).name) in map(folded, os.listdir(Path(path).parent))

    if not platform.is_macos():
        monkeypatch.setattr(platform, "is_macos", lambda: True)
        monkeypatch.setattr(os.path, "lexists", exists)


@pytest.mark.parametrize(
    "typed",
    [
        "app/Pläne/TASKS.md",
        "APP/pläne/tasks.md",
        unicodedata.normalize("NFD", "app/Pläne/tasks.md"),
    ],
)
def test_a_list_has_one_name_however_it_is_typed(repo, tmp_path, apfs, typed):
    repo.write({"Pläne/tasks.md": boxes(1)})
    main = discovery.checkout_at(repo.path)
    assert list_paths.name_of(main, tmp_path / typed) == "Pläne/tasks.md"


def test_a_queue_follows_a_repository_that_its_old_path_still_leads_to(repo):
    repo.aq("add", "one")
    renamed = repo.path.rename(repo.path.with_name("App"))
    if not repo.path.exists():  # On a Mac it does.
        repo.path.symlink_to(renamed)
    assert Place(renamed).aq("status")["total"] == 1


def test_a_target_in_another_case_is_refused(tmp_path):
    """On a Mac git finds `main` as `Main`, and would move it under the checkout's feet."""
    repo = Repo.create(tmp_path / "app", remote=False).configured()
    repo.plan(boxes(1))
    reply = repo.run("touch work", "--target", "Main", code=None)
    assert reply["error"] == "which_target" and "Did you mean main?" in reply.out
