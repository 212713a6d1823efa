"""Queues that each earlier release writes here and now, and leaves in mid-flight."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count

import pytest
from support.postgres import sql
from support.world import PROGRAMS, ROOT, Gate, Place, Repo, boxes, finish, script, signal_all

from agent_queue.core import upgrade
from agent_queue.core.model.ledger import FORMAT

RELEASES = {1: "c530b69", 2: "e041bfd"}  # by the format that each writes


@pytest.fixture(scope="session", params=RELEASES)
def version(request):
    return request.param


@pytest.fixture(scope="session")
def release(version, tmp_path_factory):
    """A folder with that release's programs."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(
        ["git", "archive", RELEASES[version], "agent_queue"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("this clone lacks the release's commit")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    for name in PROGRAMS:
        entry = name.replace("-", "_")
        code = f"from agent_queue.cli.programs import {entry}; {entry}()"
        script(
            folder / "bin" / name,
            f'PYTHONPATH={folder} exec "{sys.executable}" -P -c "{code}" "$@"',
        )
    return folder / "bin"


class Released:
    def __init__(self, programs, repo):
        self.repo = repo
        self.environment = {"PATH": f"{programs}:{os.environ['PATH']}", "RELEASED": str(repo.path)}

    def aq(self, *args, at=None, code=0):
        return finish((at or self.repo).start("agent-queue", *args, env=self.environment), code)

    def claim(self, task_id, files):
        return Place(
            self.aq("claim", task_id, "--agent", f"a{task_id}", "--worktree")["worktree"]
        ).write(files)


@pytest.fixture
def app(tmp_path):
    return Repo.create(tmp_path / "app")


def views(run):
    """What a user sees of each task."""
    return run("list", "--json").json


def test_claims_and_waiting_landings_go_on_after_the_upgrade(
    either_store, version, release, app, tmp_path, home
):
    gate, old = Gate(tmp_path), Released(release, app)
    check = f"if [ -e slow ]; then {gate.command}; fi; ! grep . bad*"
    app.publish(
        {"tasks.md": boxes(8), ".agent-queue.yml": json.dumps({"check": check, "target": "main"})}
    )
    old.aq("add-file", "tasks.md")
    old.aq("done", "--result", "landed before", at=old.claim(1, {"one": "1"}))
    refused = old.claim(2, {"bad": "x"})
    old.aq("done", at=refused, code=6)
    working = old.claim(3, {"three": "3"})
    old.aq("hold", 6)
    old.aq("fail", 7, "--reason", "no such API")
    old.aq("cancel", 8)
    checking, waiting = old.claim(4, {"slow": "4"}), old.claim(5, {"five": "5"})
    old.aq("done", "--wait", 0, at=checking, code=4)
    gate.wait()
    old.aq("done", "--wait", 0, at=waiting, code=4)
    signal_all({"RELEASED": str(app.path)})
    before, history, export = views(old.aq), old.aq("log", "--json").json, old.aq("export").out
    assert json.loads(export)["format"] == version

    (tmp_path / "export.json").write_text(export)
    app.aq("import", tmp_path / "export.json", "-p", "imported")
    assert json.loads(app.aq("export", "-p", "imported").out)["tasks"] == app.aq("export")["tasks"]
    for now, then in zip(views(app.aq), before, strict=True):
        assert {key: now[key] for key in then} == then
    assert app.aq("log", "--json").json == history

    gate.open()
    for worker in (waiting, working, refused.write({"bad": ""})):
        worker.aq("done")
    assert app.statuses() == ["completed"] * 5 + ["held", "failed", "cancelled"]
    assert sorted(app.subjects()[2:]) == [
        f"task {number}" for number in (1, 2, 2, 3, 4, 5)
    ]  # 2 was mended
    assert app.landed("tasks.md").count("[x]") == 5
    assert old.aq("list", "--json", code=1)["error"] == "newer_format"
    (tmp_path / "new.json").write_text(app.aq("export").out)
    assert old.aq("import", tmp_path / "new.json", "-p", "back", code=1)["error"] == "newer_format"
    if url := os.environ.get("AGENT_QUEUE_STORE"):
        assert sql(url, f"SELECT count(*) FROM agent_queue.copies WHERE format = {version}") == [
            (9,)
        ]
    else:
        assert (
            json.loads((home / f".agent-queue/app/queue.format-{version}.json").read_text())[
                "format"
            ]
            == version
        )


def test_a_kill_at_any_step_of_the_upgrade_loses_nothing(version, home, tmp_path):
    folder, place = home / ".agent-queue/shop", Place(home, AGENT_QUEUE_PROJECT="shop")
    stored = ROOT / f"tests/stores/formats/{version}/json"
    shutil.copytree(stored, folder)
    tasks = place.aq("export")["tasks"]
    for step in count(1):
        shutil.rmtree(folder)
        shutil.copytree(stored, folder)
        killer = {
            "PYTHONPATH": str(ROOT / "tests/crash/hook"),
            "KILL_AT": str(step),
            "KILL_DELAY": "0",
        }
        killer["KILL_RECORD"] = str(tmp_path / f"record{step}")
        code = finish(place.start("agent-queue", "add", "killed", env=killer), None).code
        place.aq("add", "afterwards")
        assert place.aq("export")["tasks"][: len(tasks)] == tasks
        assert json.loads((folder / "queue.json").read_text())["format"] == FORMAT
        assert (folder / f"queue.format-{version}.json").read_bytes() == (
            stored / "queue.json"
        ).read_bytes()
        if code == 0:
            break
    assert step > 6


def test_of_a_tasks_open_landings_only_the_newest_stays_its_own():
    landings = {
        str(n): {"id": n, "branch": f"b{n}", "head": "h", "route": {}, "task": 1} for n in (9, 10)
    }
    upgraded = upgrade.ledger({"landings": landings}, 1)["landings"]
    assert [each["request"]["task"] for each in upgraded.values()] == [None, 1]
