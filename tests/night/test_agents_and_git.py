"""Agents use git although they are told not to."""

import pytest
from support.world import boxes, finish, until

from agent_queue.service.worktrees import checkout

COMMIT = "echo precious > feature; git add -A; git commit -qm 'an hour of work'"


@pytest.mark.parametrize(
    "wander",
    [
        "git checkout -q HEAD~2",
        "git switch -qc other HEAD~",
        "git rebase -q -x false --root",
        "git bisect start HEAD HEAD~2",
    ],
)
def test_commits_are_kept_and_resumed_when_the_agent_stops_elsewhere(repo, wander):
    repo.plan(boxes(1))
    repo.run(f"if [ $TRY = 1 ]; then {COMMIT}; {wander}; exit 1; fi; touch more")
    assert repo.landed("feature") == "precious"


@pytest.mark.parametrize(
    "commit", [COMMIT, "echo precious > feature; git add feature; git commit -qm mine feature"]
)
def test_commits_of_a_later_attempt_are_resumed_along_with_the_saved_work(repo, commit):
    repo.plan(boxes(1))
    repo.run(
        f"case $TRY in 1) echo saved > first; exit 1;; 2) {commit}; git checkout -qf HEAD~;; 3) touch more;; esac"
    )
    assert (repo.landed("first"), repo.landed("feature")) == ("saved", "precious")


def test_an_agent_that_wipes_its_slot_does_not_wipe_what_was_saved(repo):
    repo.plan(boxes(1))
    repo.run(
        "case $TRY in 1) echo precious > feature; exit 1;; 2) git reset -q --hard; exit 1;; esac"
    )
    assert repo.landed("feature") == "precious"


SCAFFOLD = "mkdir app; cd app; echo precious > main.js; git init -q; git add -A; git commit -qm first; cd .."


@pytest.mark.parametrize(
    "then", ["true", "git add -A", "git add -A; git commit -qm app", "git add -A; exit 1"]
)
def test_a_scaffolded_folder_lands_as_files(repo, then):
    repo.plan(boxes(1))
    repo.run(f"if [ $TRY = 1 ]; then {SCAFFOLD}; {then}; fi")
    assert repo.landed("app/main.js") == "precious"


def test_a_clone_inside_the_work_never_lands_as_a_link(repo):
    repo.plan(boxes(1))
    for place in (repo.claim(), repo.branch("mine", {"a": "1"})):
        place.git("clone", "-q", repo.origin.path, "library")
        place.git("add", "library")
        place.git("commit", "-qm", "library")
        assert place.merge(code=1)["error"] == "nested_work"


@pytest.mark.parametrize("more", ["true", "touch more"])
def test_an_agent_that_pushes_by_itself_runs_once(repo, more):
    repo.plan(boxes(1))
    repo.run(
        f"echo line >> feature; git add -A; git commit -qm mine; git push -q origin HEAD:main; {more}"
    )
    assert (repo.landed("feature"), repo.read("tasks.md")) == ("line", "- [x] task 1\n")


def test_whoever_waits_for_the_checkout_after_a_landing_finds_the_box_ticked(repo):
    repo.plan(boxes(1))
    repo.aq("add-file", "tasks.md")
    project = repo.project
    agent = f"{COMMIT}; git push -q origin HEAD:main"
    running = repo.start("agent-queue", "run", *repo.agent(agent))
    until(lambda: project.store.read().get(1).status == "completed")
    with checkout.turn(project):
        assert repo.read("tasks.md") == "- [x] task 1\n"
    finish(running)


def test_an_agent_that_only_pulls_has_done_nothing(repo, tmp_path):
    repo.configured(max_attempts=1).plan(boxes(1))
    mate = repo.clone(tmp_path / "mate").commit({"theirs": "1"})
    assert (
        repo.run(f"git -C {mate.path} push -q; git pull -q origin main", code=1)["failed"][0]["id"]
        == 1
    )


def test_a_worker_that_pushed_by_itself_is_done(repo):
    repo.plan(boxes(1))
    worker = repo.claim().commit({"a": "1"})
    worker.git("push", "-q", "origin", "HEAD:main")
    assert worker.aq("done")["status"] == "merged"


def test_work_that_an_agent_had_stashed_when_it_died_is_resumed(repo):
    repo.plan("- [ ] one\n")
    repo.run("[ $TRY = 2 ] || { echo work > README; git stash -q; exit 1; }")
    assert repo.landed("README") == "work" and not repo.git("stash", "list")


def test_commits_on_a_branch_of_the_agents_own_are_resumed(repo):
    repo.plan("- [ ] one\n")
    first = "git switch -qc feat/x; echo big > big; git add big; git commit -qm big"
    repo.run(f"if [ $TRY = 1 ]; then {first}; else echo small > small; fi")
    assert (repo.landed("big"), repo.landed("small")) == ("big", "small")


def test_a_stash_that_the_user_drops_meanwhile_stays_dropped(repo):
    repo.write({"README": "start\nmore\n"}).git("stash", "-q")
    repo.publish({"README": "start\nmore\n"}).plan("- [ ] one\n")
    repo.run(f"git -C {repo.path} stash drop -q; touch feature")
    assert repo.landed("README") == "start\nmore" and not repo.git("stash", "list")
