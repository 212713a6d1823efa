import pytest
from support.world import Repo, boxes


@pytest.fixture
def on_a_branch(tmp_path):
    repo = Repo.create(tmp_path / "app").publish({"tasks.md": boxes(2)})
    repo.git("switch", "-qc", "wip")
    return repo.commit({"feature": "1"})


AGENT = "if [ $ID = 1 ]; then ls > saw; else echo NO CHANGE: done; fi"


def test_a_branch_with_commits_of_its_own_needs_a_choice(on_a_branch):
    refusal = on_a_branch.run(AGENT, "tasks.md", "--no-check", code=1)
    assert "--target wip" in refusal["hint"] and "--target main" in refusal["hint"]


def test_landing_on_the_branch_publishes_nothing_unasked(on_a_branch):
    repo, flags = on_a_branch, ("tasks.md", "--no-check", "--target", "wip")
    assert repo.run(AGENT, *flags, code=1)["hint"].startswith("git push origin wip")
    repo.git("push", "-q", "origin", "wip")
    repo.run(AGENT, *flags)
    assert "feature" in repo.origin.git("show", "wip:saw") and repo.landed("saw") is None
    assert repo.read("tasks.md").count("[x]") == 2


def test_a_tick_never_dirties_the_list_on_another_branch(on_a_branch):
    repo = on_a_branch
    repo.run(AGENT, "tasks.md", "--no-check", "--target", "main")
    assert "feature" not in repo.landed("saw") and repo.git("status", "--porcelain") == ""
    repo.git("switch", "-q", "main")
    assert repo.aq("add-file", "tasks.md").json == [] and repo.read("tasks.md").count("[x]") == 2


@pytest.mark.parametrize("remote", [True, False])
def test_a_new_target_is_made(tmp_path, remote):
    repo = Repo.create(tmp_path / "app", remote=remote).publish({"tasks.md": boxes(1)})
    assert (
        "Made the branch night"
        in repo.run("touch a", "tasks.md", "--no-check", "--target", "night").err
    )
    assert repo.published.git("log", "--format=%s", "main..night") == "task 1"


def test_a_target_that_was_deleted_comes_back_only_when_asked_for(repo):
    repo.aq("init", "--target", "night")
    repo.origin.git("branch", "-D", "night")
    assert repo.run("true", code=1)["error"] == "no_target"
    repo.run("true", "--target", "night")


def test_a_run_says_that_the_local_target_stays_behind(repo):
    repo.plan(boxes(1))
    (note,) = repo.write({"README": "mine"}).run("echo theirs > README")["notes"]
    assert "stays behind" in note and "README" in note


@pytest.mark.parametrize("by_hand", [False, True])
def test_work_begun_for_one_target_takes_none_of_it_to_another(on_a_branch, by_hand):
    repo = on_a_branch.configured(max_attempts=1)
    repo.git("push", "-q", "origin", "wip")
    repo.run("touch work$ID; false", "tasks.md", "--target", "wip", code=1)
    repo.aq("retry", 1)
    repo.claim().aq("done") if by_hand else repo.run("true", code=1)
    assert repo.origin.git("ls-tree", "--name-only", "main").split() == [
        "README",
        "tasks.md",
        "work1",
    ]


def test_a_target_that_nearly_matches_a_branch_is_a_question(repo):
    repo.plan(boxes(1))
    refusal = repo.run("touch a", "--target", "Main", code=1)
    assert (refusal["error"], repo.origin.git("branch", "--format=%(refname:short)")) == (
        "which_target",
        "main",
    )
    repo.git("branch", "Main")
    assert repo.run("touch a", "--target", "Main")["landed"]
