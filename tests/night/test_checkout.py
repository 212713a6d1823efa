"""The user's checkout is never left half updated, and their git is never robbed of a lock."""

import os
import signal
import subprocess
import time

import psutil
import pytest
from support.world import (
    ROOT,
    Gate,
    Repo,
    boxes,
    finish,
    namespaces,
    required,
    script,
    signal_all,
    until,
)

from agent_queue.git import lock_files


@pytest.fixture
def slow_update(repo, tmp_path):
    """A branch whose landing stops half-way through the checkout's files."""
    gate = Gate(tmp_path)
    repo.publish(
        {"a": "old", "m": "old", "z": "old", "mine": "old", ".gitattributes": "m filter=slow\n"}
    )
    place = repo.branch("work", {"a": "new", "b/added": "new", "m": "new", "z": "new"})
    smudge = script(
        tmp_path / "smudge", f'if [ "$(pwd -P)" = {repo.path} ]; then {gate.command}; fi; cat'
    )
    repo.write({"mine": "edited"}).git("config", "filter.slow.smudge", smudge)
    return place, gate


def assert_whole(repo):
    assert [repo.read(name) for name in ("a", "b/added", "m", "z", "mine")] == ["new"] * 4 + [
        "edited"
    ]
    assert (
        repo.git("status", "--porcelain") == "M mine"
        and not (repo.path / ".git/index.lock").exists()
    )


def test_a_git_that_is_killed_while_it_updates(repo, slow_update):
    place, gate = slow_update
    merging = place.start("agent-merge")
    gate.wait()
    next(
        each for each in psutil.Process(gate.visitors()[0]).parents() if each.name() == "git"
    ).kill()
    gate.open()
    finish(merging)
    assert_whole(repo)


def test_the_landing_is_on_record_first_and_doctor_finishes_the_update(repo, slow_update, tmp_path):
    place, gate = slow_update
    merging = place.start("agent-merge", env={"DOOMED": str(tmp_path)})
    gate.wait()
    signal_all(
        {"DOOMED": str(tmp_path)}, signal.SIGSTOP
    )  # or the last to die would mend the checkout
    signal_all({"DOOMED": str(tmp_path)})
    finish(merging, None)
    gate.open()
    assert repo.merge("status")["recent_merges"][0]["status"] == "merged"
    assert "agent-queue doctor" in repo.aq("status")["problems"][0]
    repo.aq("doctor")
    assert_whole(repo)


def test_a_git_that_outlives_its_merge_worker_is_waited_for(repo, tmp_path):
    repo.plan(boxes(1))
    repo.aq("add-file", "tasks.md")
    worker = repo.claim().write({"work": "1"})
    repo.write({"tasks.md": boxes(1) + "\nMy note.\n"})
    # Git writes ORIG_HEAD before it locks the index.
    gate = Gate(tmp_path)
    is_beginning = f'[ "$(pwd -P)" = {repo.path} ] && grep -q ORIG_HEAD'
    script(
        repo.path / ".git/hooks/reference-transaction",
        f"if {is_beginning}; then {gate.command}; fi",
    )

    done = worker.start("agent-queue", "done")
    gate.wait()
    parents = psutil.Process(gate.visitors()[0]).parents()
    next(each for each in parents if each.name() == "git").parent().kill()
    decisions = repo.project.folder / "decisions.log"
    until(lambda: done.poll() is not None or "still updating" in decisions.read_text())
    gate.open()
    finish(done)
    assert repo.read("tasks.md") == "- [x] task 1\n\nMy note.\n"
    assert repo.git("status", "--porcelain") == "M tasks.md"


def test_a_disk_that_fills_while_it_updates(repo, tmp_path):
    small = tmp_path / "small"
    repo.publish({"a": "old", "data": "old", "z": "old"})
    repo.branch("work", {"a": "new", "data": "0123456789\n" * 200_000, "z": "new"})
    repo.configured(
        check=f"head -c 1000000 /dev/zero > {small}/room; cat /dev/zero > {small}/filler; rm {small}/room"
    )
    steps = f"""set -e; mkdir {small}; mount -t tmpfs -o size=8m none {small}; cp -r . {small}/app; cd {small}/app
        agent-merge work > /dev/null; git status --porcelain; cat a
        rm {small}/filler; agent-queue doctor > /dev/null; git status --porcelain; cat a"""
    reply = finish(repo.start(*namespaces("--mount"), "sh", "-c", steps))
    assert reply.out == "oldnew" and "disk is full" in reply.err


def test_a_file_that_the_user_deleted_or_shortened_is_not_put_back(repo):
    repo.publish({"deleted": "old", "shortened": "one two"})
    place = repo.branch(
        "work", {"deleted": "new", "shortened": "one two three", "added": "one two"}
    )
    (repo.write({"shortened": "one", "added": "one"}).path / "deleted").unlink()
    assert "stays behind" in place.merge().err
    assert (repo.read("shortened"), repo.read("added"), (repo.path / "deleted").exists()) == (
        "one",
        "one",
        False,
    )


def test_the_lock_of_a_live_git_is_waited_for(tmp_path):
    repo = Repo.create(tmp_path / "app", remote=False).configured()
    place = repo.branch("work", {"a": "1"})
    mine = repo.git("commit-tree", "-p", "HEAD", "-m", "mine", "HEAD^{tree}")
    theirs = repo.start("git", "update-ref", "--stdin", stdin=subprocess.PIPE)
    print(f"start\nupdate refs/heads/main {mine}\nprepare", file=theirs.stdin, flush=True)
    lock = repo.path / ".git/refs/heads/main.lock"
    until(lock.exists)
    merging = place.start("agent-merge")
    until(
        lambda: (
            (repo.path / "a").exists()
            and time.time() > lock.stat().st_mtime + 2 * lock_files.STALE_SECONDS
        )
    )
    theirs.communicate("commit\n")
    finish(merging)
    assert theirs.returncode == 0 and repo.subjects() == ["start", "mine", "work"]
    assert repo.git("status", "--porcelain") == ""


def test_a_reftable_repository(tmp_path):
    git = required("git", ROOT / ".test-tools/git/bin")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(git)
    if subprocess.run(
        [git, "init", "-q", "--ref-format=reftable", tmp_path / "probe"], capture_output=True
    ).returncode:
        pytest.skip("this git has no reftable")
    os.environ.update(
        PATH=f"{tmp_path}/bin:{os.environ['PATH']}", GIT_DEFAULT_REF_FORMAT="reftable"
    )
    repo = Repo.create(tmp_path / "app").configured().publish({"tasks.md": "- [ ] old\n"})
    repo.git("branch", "old")
    repo.plan(boxes(2))
    repo.git("switch", "-q", "old")
    repo.call("agent-orchestrate", "--once")
    assert repo.statuses() == ["pending", "pending"]
    repo.git("switch", "-q", "main")
    finish(repo.start("touch", "-t", "202001010000", ".git/reftable/tables.list.lock"))
    repo.claim().write({"a": "1"}).aq("done")
    repo.run("touch b")
    assert repo.read("tasks.md").count("[x]") == 2
