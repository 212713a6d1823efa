import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.world import PROGRAMS, ROOT, Place, finish


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(repo, tmp_path, source):
    clone = Place(tmp_path / "clone")
    shutil.copytree(
        ROOT / "agent_queue",
        clone.path / "agent_queue",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone.path)
    finish(clone.start("sh", "-c", "git init -q && git add . && git commit -qm all"))
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    # The dependencies are borrowed, which keeps this quick. The package itself is not.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    requirement = f"git+file://{clone.path}"
    if source == "wheel":
        finish(clone.start(sys.executable, "-m", "hatchling", "build", "-t", "wheel"))
        requirement = next(clone.path.glob("dist/*.whl"))
    flags = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    finish(repo.start(venv / "bin/python", "-m", "pip", "install", *flags, requirement))
    where = finish(
        repo.start(venv / "bin/python", "-c", "import agent_queue; print(agent_queue.__file__)")
    ).out
    assert (
        where.startswith(str(venv))
        and Path(where).with_name("web").joinpath("static/main.js").exists()
    )
    repo.plan("- [ ] one\n")
    task = finish(repo.start(venv / "bin/agent-queue", "claim", "--agent", "a", "--worktree"))
    finish(Place(task["worktree"]).write({"a": "1"}).start(venv / "bin/agent-queue", "done"))
    assert repo.landed("tasks.md") == "- [x] one"


@pytest.mark.parametrize("program", PROGRAMS)
def test_scripts_work_from_any_folder_and_have_examples(tmp_path, program):
    assert finish(Place(tmp_path).start(ROOT / "scripts" / program, "--version")).out.startswith(
        program
    )
    assert "Examples:" in Place(tmp_path).call(program, "--help").out


def test_shell_completion(tmp_path):
    asking = {
        "_AGENT_QUEUE_COMPLETE": "complete_bash",
        "COMP_WORDS": "agent-queue cla",
        "COMP_CWORD": "1",
    }
    assert finish(Place(tmp_path).start("agent-queue", env=asking)).out.split() == ["claim"]


def test_prime_is_short(tmp_path):
    assert 500 < len(Place(tmp_path).aq("prime").out.encode()) <= 1500


@pytest.mark.parametrize("flags", [[], ["--by-hand"]])
def test_the_demo(tmp_path, home, flags):
    out = finish(Place(tmp_path).start(ROOT / "scripts/demo", *flags)).out
    assert (
        out.count("- [x]") == 6
        and "conflict" in out.split("agent-queue log")[1]
        and "check_failed" in out
    )
    assert "truncate: needs answer" in out and "file_name: needs approval" in out
    assert not (home / ".agent-queue").exists()
