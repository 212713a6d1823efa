import json
import os
import resource
import shutil

import pytest
from support.world import Place, Repo, finish, namespaces

from agent_queue.core.tasks import completion, editing
from agent_queue.core.tasks.callers import Caller


def test_subfolders_and_worktrees_share_a_queue_and_a_namesake_has_its_own(repo, tmp_path):
    repo.aq("add", "one")
    (repo.path / "deep/er").mkdir(parents=True)
    for place in (Place(repo.path / "deep/er"), repo.branch("side", {"a": "1"})):
        assert place.aq("status")["total"] == 1
    namesake = Repo.create(tmp_path / "elsewhere" / "app")
    assert namesake.aq("add", "other")["id"] == 1
    assert repo.task(1)["title"] == "one"


def test_a_queue_follows_a_moved_repository_and_not_a_copy(repo, tmp_path):
    repo.aq("add", "one")
    worker = repo.claim().write({"work": "1"})
    copy = Place(shutil.copytree(repo.path, tmp_path / "copy"))
    assert copy.aq("status", code=1)["error"] == "no_queue"
    moved = Place(repo.path.rename(tmp_path / "renamed"))
    assert moved.aq("status")["total"] == 1
    worker.aq("done")
    assert repo.landed("work") == "1"


def test_a_named_queue_needs_no_repository(tmp_path):
    nowhere = Place(tmp_path)
    nowhere.aq("add", "one", "-p", "notes", AGENT_QUEUE_HOME=str(tmp_path / "root"))
    assert (
        nowhere.aq("status", AGENT_QUEUE_PROJECT="notes", AGENT_QUEUE_HOME=str(tmp_path / "root"))[
            "total"
        ]
        == 1
    )


@pytest.mark.parametrize("keep", [0, 40])
def test_a_damaged_queue_is_refused_kept_and_restorable(repo, keep):
    repo.aq("add", "one")
    path = repo.project.folder / "queue.json"
    os.truncate(path, keep)
    assert repo.aq("add", "two", code=1)["error"] == "damaged_queue"
    assert path.stat().st_size == keep
    assert repo.aq("doctor", code=1)["problems"][0]["fix"] == "agent-queue doctor --restore"
    repo.aq("doctor", "--restore")
    assert repo.task(1)["title"] == "one"


def test_a_newer_format_is_refused_and_kept(repo):
    path = repo.project.folder / "queue.json"
    path.write_text('{"format": 99}')
    assert repo.aq("add", "one", code=1)["error"] == "newer_format"
    assert path.read_text() == '{"format": 99}'


def test_a_write_that_does_not_fit_changes_nothing(repo):
    repo.aq("add", "one")
    limited = repo.start(
        *("agent-queue", "add", "two", "x" * 9000),
        env={"PYTHONDONTWRITEBYTECODE": "1"},  # or Python would cut its own cache short
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert finish(limited, 1)["error"] == "disk_full"
    assert repo.statuses() == ["pending"]


def test_a_read_only_home_gives_the_remedy_and_no_second_queue(repo, home):
    read_only = (
        f"mount --bind {home} {home} && mount -o remount,ro,bind {home} && agent-queue add one"
    )
    reply = finish(repo.start(*namespaces("--mount"), "sh", "-c", read_only), 1)
    assert (reply["error"], "sandbox" in reply["hint"]) == ("read_only", True)
    assert repo.statuses() == []


def test_a_claim_holds_where_its_owners_process_cannot_be_seen(repo):
    repo.aq("add", "one")
    repo.aq("claim", "--agent", "a")
    finish(
        repo.start(
            *namespaces("--pid", "--fork", "--mount-proc"), "agent-queue", "claim", "--agent", "b"
        ),
        4,
    )


def test_the_queue_of_jschell12_opens_whole_and_is_kept(tmp_path, home):
    repo = Repo.create(tmp_path / "app")
    stamp = "2026-01-02T03:04:05+00:00"
    common = {
        "description": "d",
        "tags": ["t"],
        "priority": "high",
        "created_at": stamp,
        "updated_at": stamp,
    }
    old = [
        {"id": 1, "title": "one", "status": "in-review", "branch": "b", "source_file": None}
        | common,
        {"id": 5, "title": "two", "status": "pending", "depends_on": [1], "meta": {"k": "v"}}
        | common,
    ]
    Place(home).write({".agent-queue/app/queue.json": json.dumps(old)})
    assert repo.aq("add", "three")["id"] == 6
    assert repo.statuses() == ["held", "pending", "pending"]
    assert {key: repo.task(5)[key] for key in ("meta", "priority")} == {
        "meta": {"k": "v"},
        "priority": "high",
    }
    assert json.loads((home / ".agent-queue/app/queue.original.json").read_text()) == old


def test_old_tasks_leave_the_working_set_and_stay_readable(repo):
    def fill(queue):
        for number in range(900):
            completion.complete(queue, editing.add(queue, title=f"task {number}").id, Caller())

    repo.project.store.update(fill)
    assert len(repo.project.store.read().tasks) == 200
    assert repo.aq("add", "late", "--depends-on", "1")["id"] == 901
    assert repo.aq("claim", "--agent", "a")["id"] == 901
    assert repo.aq("status")["counts"]["completed"] == 900
    assert repo.events(2) == ["added", "completed"]
