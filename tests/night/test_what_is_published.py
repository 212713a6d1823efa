"""Exactly the task's changes land, and what a hook refused or we copied reaches no remote."""

import pytest
from support.world import Gate, Repo, boxes, finish, script


def everything_on(remote):
    return remote.git("log", "--all", "--patch", "--format=%B")


def force_push_off(repo):
    repo.git("reset", "-q", "--hard", "HEAD~")
    if repo.origin:
        repo.git("push", "-qf", "origin", "main")


@pytest.mark.parametrize("remote", [True, False])
@pytest.mark.parametrize(
    "work", ["touch a", "touch a; git add a; git commit -qm a", "touch a; [ $TRY = 2 ]"]
)
def test_a_commit_that_was_forced_off_the_target_stays_off(tmp_path, remote, work):
    repo, gate = Repo.create(tmp_path / "app", remote=remote).configured(), Gate(tmp_path)
    repo.plan(boxes(1))
    repo.publish({"leaked": "made-up key"})
    running = repo.start("agent-queue", "run", *repo.agent(f"{gate.command}; {work}"))
    gate.wait()
    force_push_off(repo)
    gate.open()
    finish(running)
    assert "made-up key" not in repo.published.git(
        "log", "--patch", "main"
    ) and repo.statuses() == ["completed"]


@pytest.mark.parametrize(
    "how", ["done", "resumed", "merged with the new target", "by hand", "no rebase"]
)
def test_nor_does_a_worker_bring_it_back(repo, how):
    repo.plan(boxes(1))
    repo.publish({"leaked": "made-up key"})
    place = (
        repo.branch("mine", {"a": "1"})
        if how in ("by hand", "no rebase")
        else repo.claim().commit({"a": "1"})
    )
    force_push_off(repo)
    repo.publish({"newer": "1"})
    if how == "resumed":
        repo.aq("release", 1)
        place = repo.claim()
    if how == "merged with the new target":
        place.git("merge", "-q", "--no-edit", "main")
    place.merge(*["--no-rebase"] * (how == "no rebase"))
    assert (
        "made-up key" not in everything_on(repo.origin)
        and repo.landed("a") == repo.landed("newer") == "1"
    )


def test_nor_is_it_left_in_the_checkout_as_the_users_own(repo, tmp_path):
    repo.plan(boxes(1))
    mate = repo.clone(tmp_path / "mate")
    leak = f"cd {mate.path}; git pull -q; git commit -q --allow-empty -m leaked; git push -q"
    repo.run(f"touch a; git add a; git commit -qm a; git push -q origin HEAD:main; {leak}")
    force_push_off(mate)
    repo.aq("doctor")
    assert repo.git("log", "-1", "--format=%s") == "a"


def test_a_branch_of_nothing_but_removed_commits_is_not_called_merged(repo):
    repo.publish({"a": "1"}).git("branch", "kept")
    force_push_off(repo)
    assert repo.merge("kept", code=1)["error"] == "removed_work"


def test_the_users_unpushed_commit_does_not_ride_along(repo):
    repo.plan(boxes(1))
    worker = repo.claim().commit({"a": "1"})
    repo.commit({"private": "made-up key"})
    worker.git("rebase", "-q", "main")
    worker.aq("done")
    assert (repo.landed("a"), repo.landed("private")) == ("1", None)


@pytest.mark.parametrize("command", [["agent-queue", "done"], ["agent-merge"]])
def test_a_copied_file_is_in_no_commit_that_is_pushed(either_store, repo, command):
    repo.plan(boxes(1))
    repo.write({".env": "made-up key", ".gitignore": ".env\n", ".worktreeinclude": "/.env\n"})
    worker = repo.claim().write({"a": "1"})
    worker.git("add", "-A")
    worker.git("commit", "-qm", "my own words")
    worker.aq("heartbeat", 1)
    assert "made-up key" not in everything_on(repo.origin)
    worker.call(*command)
    assert "made-up key" not in everything_on(repo.origin)
    assert (repo.subjects()[-1], worker.path.exists()) == (
        "my own words",
        command == ["agent-merge"],
    )


def test_what_a_hook_refused_reaches_no_remote(either_store, repo):
    repo.configured(max_attempts=1).plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", "! git diff --cached | grep '^+made-up key'")
    repo.run("echo 1 > client; echo made-up key > notes", code=1)
    assert repo.merge(repo.task(1)["branch"], code=1)["error"] == "commit_refused"
    repo.aq("retry", 1)
    worker = repo.claim()
    assert worker.write({"more": "1"}).aq("done", code=1)["error"] == "commit_refused"
    assert "made-up key" not in everything_on(repo.origin)
    (worker.path / "notes").unlink()
    worker.aq("done")
    assert "made-up key" not in everything_on(repo.origin) and repo.landed("client") == "1"


@pytest.mark.parametrize("reworded_by", ["done", "git"])
def test_rewording_saved_work_does_not_take_it_past_the_hook(repo, reworded_by):
    script(repo.path / ".git/hooks/pre-commit", "! git diff --cached | grep ^+SECRET")
    repo.aq("add", "one")
    repo.claim().write({"config": "SECRET"}).aq("release", 1)
    worker = repo.claim(agent="a2")
    if reworded_by == "git":
        worker.git("commit", "--amend", "-qm", "Add the config")
    assert worker.aq("done", "--message", "Add the config", code=1)["error"] == "commit_refused"
    worker.write({"config": "clean"}).aq("done")
    assert repo.landed("config") == "clean" and "SECRET" not in everything_on(repo.origin)


def test_an_agent_that_only_catches_up_with_the_local_target_publishes_none_of_it(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    run = repo.start(
        "agent-queue", "run", *repo.agent(f"{gate.command}; git rebase -q main; touch feature")
    )
    gate.wait()
    repo.commit({"private": "mine"})
    gate.open()
    finish(run)
    assert repo.statuses() == ["completed"] and "private" not in repo.origin.git(
        "ls-tree", "--name-only", "main"
    )


def test_what_setup_made_stays_out_when_the_agent_rewrites_the_ignore_file(repo):
    repo.publish({".gitignore": ".env\nvendor/\n"})
    repo.configured(setup="echo SECRET > .env; mkdir -p vendor; echo SECRET > vendor/key").plan(
        boxes(1)
    )
    repo.run("echo '*.log' > .gitignore; echo mine > vendor/patch", code=8)
    assert ".env" in repo.task(1)["needs"]["text"]
    repo.aq("approve", 1)
    assert repo.landed("vendor/patch") == "mine" and "SECRET" not in everything_on(repo.origin)


def test_a_file_that_is_moved_among_ignored_ones_lands(repo):
    repo.publish({".gitignore": "*.db\n", "schema.sql": "tables"})
    repo.configured(setup="mkdir -p data; touch data/local.db").plan(boxes(1))
    repo.run("git mv schema.sql data/")
    assert repo.landed("data/schema.sql") == "tables"


@pytest.mark.parametrize("printer", ["agent", "hook", "check", "setup"])
def test_a_password_that_a_failing_command_prints_is_stored_nowhere(repo, home, printer):
    leak = "[ ! -e work ] || { cat .env; exit 1; }"
    repo.publish({".gitignore": ".env\n", ".worktreeinclude": "/.env\n"}).write(
        {".env": "DB_PASS=Zq7madeUp41pw\n"}
    )
    repo.configured(
        max_attempts=1, **({printer: leak} if printer in ("check", "setup") else {})
    ).plan(boxes(1))
    if printer == "hook":
        script(repo.path / ".git/hooks/pre-commit", leak)
    reply = repo.run(f"touch work; {leak if printer == 'agent' else ''}", code=1)
    stored = [
        path
        for path in (home / ".agent-queue/app").glob("**/*")
        if path.suffix in (".json", ".log")
    ]
    texts = [reply.out, reply.err, repo.aq("report").out, *(path.read_text() for path in stored)]
    assert "DB_PASS=[a key]" in "".join(texts) and "Zq7madeUp41pw" not in "".join(texts)
