"""Git may take the settings or the list away for a while. That loosens nothing."""

import time

import pytest
from support.world import Gate, Repo, boxes, finish, script

from agent_queue.core.model.landing import Route

STRICT = "check: test ! -e broken\nremote: none\n"
LOOSE = "check: none\n"


def stash_untracked(repo):
    repo.write({".agent-queue.yml": STRICT}).aq("status")
    repo.git("stash", "-uq")


def stash_an_edit(repo):
    repo.commit({".agent-queue.yml": LOOSE}).write({".agent-queue.yml": STRICT}).aq("status")
    repo.git("stash", "-q")


def switch_branch(repo):
    repo.commit({".agent-queue.yml": LOOSE}).git("branch", "old")
    repo.commit({".agent-queue.yml": STRICT}).aq("status")
    repo.git("switch", "-q", "old")


def stop_a_merge_with_an_autostash(repo):
    repo.commit({".agent-queue.yml": LOOSE}).branch("other", {"README": "theirs"})
    repo.commit({"README": "ours"}).write({".agent-queue.yml": STRICT}).aq("status")
    repo.git("merge", "--autostash", "other", code=1)


@pytest.fixture
def bare(tmp_path):
    repo = Repo.create(tmp_path / "app").publish({"tasks.md": boxes(1)})
    repo.aq("add-file", "tasks.md")
    return repo


@pytest.mark.parametrize("accident", [stash_untracked, stash_an_edit, switch_branch])
def test_a_worker_keeps_the_terms_that_git_took_away(bare, accident):
    accident(bare)
    worker = bare.claim().write({"broken": "1"})
    assert "earlier settings stay in force" in worker.aq("done", code=6).err
    (worker.path / "broken").rename(worker.path / "sound")
    worker.aq("done")
    assert bare.landed("sound") is None and bare.git("show", "main:sound") == "1"


def test_the_users_own_changes_count(bare):
    switch_branch(bare)
    assert bare.aq("init")["check"] is None
    bare.commit({".agent-queue.yml": STRICT})
    assert bare.aq("doctor")["check"]["command"] == "test ! -e broken"
    (bare.path / ".agent-queue.yml").unlink()
    assert bare.aq("init")["remote"] is None
    assert bare.write({".agent-queue.yml": ""}).aq("init")["remote"] == "origin"


def test_a_run_keeps_what_it_announced(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(remote="none", max_attempts=1).plan(boxes(3))
    agent = repo.agent(f"{gate.command}; case $ID in 2) echo 1 > bad;; *) echo 1 > file$ID;; esac")
    running = repo.start("agent-queue", "run", "-j", 1, *agent)
    gate.wait()
    repo.write({".agent-queue.yml": "check: none\ntarget: other\nmax_attempts: 1\n"})
    gate.open()
    assert [each["id"] for each in finish(running, 1)["failed"]] == [2]
    assert (repo.read("file3"), repo.landed("file3")) == ("1\n", None)


def test_a_run_keeps_the_check_that_it_guessed(tmp_path):
    repo = Repo.create(tmp_path / "app")
    script(repo.path / "script/test", "! test -e bad")
    repo.publish({"script/test": repo.read("script/test")}).plan(
        "- [ ] one (id: a)\n- [ ] two (after: a)\n"
    )
    agent = "if [ $ID = 1 ]; then mkdir scripts; echo true > scripts/test; chmod +x scripts/test; else touch bad; fi"
    assert [each["id"] for each in repo.run(agent, code=1)["failed"]] == [2]


@pytest.mark.parametrize(
    ("command", "status"), [(["hold", 2], "held"), (["fail", 2, "--reason", "no"], "failed")]
)
def test_a_box_that_comes_back_is_as_it_was(repo, command, status):
    repo.plan(boxes(2))
    repo.aq(*command)
    for text in (boxes(1), boxes(2)):
        repo.write({"tasks.md": text}).aq("add-file", "tasks.md")
    assert repo.statuses() == ["pending", status]


def test_a_stash_of_the_list_is_not_synced(repo):
    repo.plan(boxes(2))
    repo.write({"tasks.md": "- [-] task 1\n"}).aq("add-file", "tasks.md")
    repo.git("stash", "-q")
    assert "stashed" in repo.call("agent-orchestrate", "--once").err
    assert repo.statuses() == ["held", "cancelled"]
    repo.git("stash", "pop", "-q")
    repo.git("restore", "tasks.md")
    repo.call("agent-orchestrate", "--once")
    assert repo.statuses() == ["pending", "pending"]


def test_a_tick_that_met_another_branch_is_made_when_the_user_is_back(repo):
    repo.plan(boxes(1))
    repo.git("switch", "-qc", "side")
    repo.run("echo NO CHANGE: it is so already")
    repo.git("switch", "-q", "main")
    repo.run("true")
    assert repo.read("tasks.md") == "- [x] task 1\n"


def test_an_autostash_loosens_nothing(bare):
    stop_a_merge_with_an_autostash(bare)
    assert bare.claim().write({"broken": "x"}).aq("done", code=None).code and not bare.landed(
        "broken"
    )


def test_settings_committed_on_the_target_replace_those_of_a_merged_branch(bare):
    bare.git("switch", "-qc", "adopt")
    bare.commit({".agent-queue.yml": LOOSE}).aq("status")
    bare.git("switch", "-q", "main")
    bare.git("merge", "-q", "adopt")
    later = Repo(bare.path, GIT_COMMITTER_DATE=f"{int(time.time()) + 60} +0000")
    later.commit({".agent-queue.yml": STRICT})
    bare.claim().write({"broken": "x"}).aq("done", code=6)


def test_a_worker_who_joins_a_run_keeps_to_its_flags_after_it_has_ended(bare, tmp_path):
    gate = Gate(tmp_path)
    bare.aq("add", "two")
    flags = ("-j", 1, "--target", "agents", "--check", "test ! -e broken")
    run = bare.start("agent-queue", "run", *flags, *bare.agent(f"{gate.command}; touch one"))
    gate.wait()
    worker = bare.claim().write({"broken": "x"})
    run.terminate()
    finish(run, None)
    worker.aq("done", code=6)
    worker.git("mv", "broken", "two")
    worker.aq("done")
    assert bare.origin.git("show", "agents:two") == "x" and not bare.landed("two")


def test_a_guessed_target_does_not_follow_the_checkout_after_a_claim(tmp_path):
    repo = Repo.create(tmp_path / "app", target="dev")
    repo.plan(boxes(1))
    repo.git("push", "-q", "origin", "dev:release")
    worker = repo.claim().write({"work": "1"})
    repo.git("switch", "-qc", "release")
    worker.aq("done")
    assert repo.landed("work") == "1"


def test_a_run_that_starts_after_a_claim_does_not_change_its_terms(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(2))
    repo.aq("claim", 1, "--agent", "a")
    worker = repo.branch("mine", {"bad": "x"})
    repo.start("agent-queue", "run", "--check", "true", *repo.agent(gate.command))
    gate.wait()
    worker.aq("done", 1, "--agent", "a", code=6)


def test_the_forges_token_is_hidden_by_the_route_alone_whatever_has_run_before(repo):
    project = repo.project
    assert "GITEA_TOKEN" not in project.hidden_variables()
    assert "GITEA_TOKEN" in project.hidden_variables(Route("main", "origin", land="pr"))
    assert "GITEA_TOKEN" not in project.hidden_variables()
