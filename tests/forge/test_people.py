"""What a person does on the forge stands, and a task is done only if its work was merged."""

import pytest
from support.pull_requests import EDITS, hosted, only
from support.world import boxes, finish, script, until

from agent_queue.core.forge import authorship


def test_a_persons_title_and_description_stay_and_stop_the_merge(hub, tmp_path):
    repo = hosted(hub, tmp_path, boxes(1), land="pr")
    repo.run(EDITS, code=8)
    pull = only(hub.pulls())
    hub.edit(
        pull["number"], title="WIP: do not merge", body=f"My notes\n\n{pull['body']}\n\nThanks"
    )
    repo.configured(forge=hub.setting, land="pr", auto_merge=True).aq("add", "Another")
    repo.run(EDITS, code=8)

    pull = only(hub.pulls())
    assert "do not merge" in pull["title"] and "Another" in pull["body"]
    assert pull["body"].startswith("My notes") and pull["body"].endswith("Thanks")
    assert pull["body"].count(authorship.BEGIN) == 1


def test_one_that_is_moved_to_another_base_is_left_alone(hub, tmp_path):
    repo = hosted(hub, tmp_path, boxes(1), land="pr-per-task")
    hub.push("release", {"version": "1"})
    repo.run(EDITS, code=8)
    pull = only(hub.pulls())
    hub.edit(pull["number"], base="release")
    repo.run("exit 1", code=8)
    assert "moved to release" in repo.task(1)["needs"]["text"]

    hub.merge(pull["number"])
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["held"] and repo.events().count("needs_you") == 1


def test_one_that_is_moved_back_is_followed_again(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.origin.git("branch", "release", "main")
    repo.run(EDITS, code=8)
    for base, status in (("release", "held"), ("main", "merging")):
        github_hub.edit(1, base=base)
        repo.run("exit 1", code=8)
        assert repo.statuses() == [status]


@pytest.mark.parametrize("land", ["pr", "pr-per-task"])
def test_a_renamed_target_is_followed(github_hub, tmp_path, land):
    repo = hosted(github_hub, tmp_path, boxes(1), land=land)
    repo.run(EDITS, code=8)
    repo.origin.git("branch", "-m", "main", "trunk")
    github_hub.edit(1, base="trunk")
    github_hub.merge(1)
    assert repo.run("exit 1", code=1)["hint"] == "agent-queue init --target trunk"
    assert repo.statuses() == ["completed"]
    assert "[x]" in repo.read("tasks.md") and repo.read("task-1") == "1\n"


@pytest.mark.parametrize(
    ("files", "status"),
    [({"task-2": None}, "held"), ({"task-2": "two, as I would put it\n"}, "completed")],
)
def test_a_task_whose_work_was_removed_is_not_done(github_hub, tmp_path, files, status):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(EDITS, code=8)
    pull = only(github_hub.pulls())
    github_hub.push(pull["branch"], files)
    github_hub.merge(pull["number"])
    repo.run("exit 1", code=8 if status == "held" else 0)
    assert repo.statuses() == ["completed", status]
    assert repo.read("tasks.md").count("[x]") == 1 + (status == "completed")


def push_by_force(hub, command):
    """A teammate runs the command on our branch, and pushes it by force."""
    pull = only(hub.pulls())
    clone = hub.clone()
    clone.git("switch", "-q", "--detach", f"origin/{pull['branch']}")
    finish(clone.start("sh", "-c", command))
    clone.git("push", "-qf", hub.teammate_url, f"HEAD:refs/heads/{pull['branch']}")
    until(lambda: only(hub.pulls())["head"] == clone.git("rev-parse", "HEAD"))


def rewrite(hub, command):
    push_by_force(hub, command)
    hub.merge(only(hub.pulls())["number"], "merge", delete_branch=True)


@pytest.mark.parametrize(
    ("command", "statuses"),
    [
        ("git reset --hard HEAD^", ["completed", "held"]),
        ("git rebase -X theirs --onto HEAD~2 HEAD^", ["held", "completed"]),
        ("echo more >> task-2; git commit -a --amend --no-edit", ["completed", "completed"]),
    ],
)
def test_a_commit_that_a_force_push_dropped_stays_out(github_hub, tmp_path, command, statuses):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(EDITS, "-j", "1", code=8)
    rewrite(github_hub, command)
    repo.run("exit 1", code=8 if "held" in statuses else 0)
    assert repo.statuses() == statuses and not github_hub.pulls()
    assert repo.read("tasks.md").count("[x]") == statuses.count("completed")


@pytest.mark.parametrize(
    ("land", "command", "status"),
    [
        ("pr", "git merge -X theirs origin/main", "held"),
        ("pr-per-task", "git merge -X theirs origin/main", "held"),
        ("pr", "git merge origin/main; echo both > shared; git commit -am merge", "completed"),
    ],
)
def test_work_that_lost_a_conflict_is_not_done(github_hub, tmp_path, land, command, status):
    repo = hosted(github_hub, tmp_path, boxes(1), land=land)
    repo.run("echo ours >> shared", code=8)
    github_hub.push("main", {"shared": "start\ntheirs\n"})
    rewrite(github_hub, command)
    repo.run("exit 1", code=8 if status == "held" else 0)
    assert repo.statuses() == [status]


@pytest.mark.parametrize("command", ["git reset --hard HEAD^", "git rm task-2; git commit -m No"])
def test_nothing_is_built_on_work_that_was_taken_out(github_hub, tmp_path, command):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(EDITS, "-j", "1", code=8)
    push_by_force(github_hub, command)
    repo.aq("add", "Use it", "--depends-on", "2")
    repo.run(EDITS, code=8)
    assert repo.statuses() == ["merging", "held", "pending"]
    pull = only(github_hub.pulls())
    assert "taken its work out" in pull["body"] and not pull["draft"]

    repo.aq("reply", "2", "We want it after all")
    repo.run(f"test $ID = 2 || test -f task-2 || exit 1; {EDITS}", code=8)
    github_hub.merge(1)
    repo.run("exit 1")
    assert repo.landed("task-2") == "2" and repo.read("tasks.md").count("[x]") == 2


@pytest.mark.parametrize("is_back", [False, True])
def test_work_that_was_taken_out_is_done_only_if_it_is_put_back(github_hub, tmp_path, is_back):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(EDITS, "-j", "1", code=8)
    push_by_force(github_hub, "git rm task-2; git commit -m No")
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["merging", "held"]

    rewrite(github_hub, "git checkout HEAD^" if is_back else "true")
    repo.run("exit 1", code=0 if is_back else 8)
    assert repo.statuses() == ["completed", "completed" if is_back else "held"]
    assert repo.read("tasks.md").count("[x]") == 1 + is_back


def test_a_persons_rebase_drops_no_task_that_a_later_one_rewrote(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run("echo first > made", code=8)
    repo.aq("add", "Rewrite it")
    repo.run("echo second > made", code=8)
    github_hub.push("main", {"tasks.md": f"# Plan\n\n{boxes(1)}"})
    push_by_force(github_hub, "git rebase -X theirs origin/main")
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["merging", "merging"]


def test_no_change_does_not_hold_once_work_is_taken_out(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(EDITS, "-j", "1", code=8)
    repo.aq("add", "The same again")
    repo.run("echo NO CHANGE: task 2 did it", code=8)
    push_by_force(github_hub, "git reset --hard HEAD^")
    repo.run(EDITS, code=8)
    github_hub.merge(1)
    repo.run("exit 1", code=8)
    assert repo.landed("task-3") == "3"


def test_work_that_a_repair_removed_for_a_reviewer_is_not_done(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(EDITS, code=8)
    github_hub.review(1, "changes", "Leave task-2 out")
    repo.run("rm task-2", code=8)
    github_hub.review(1, "approve")
    github_hub.merge(1)
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["completed", "held", "completed"]


def test_a_revert_that_was_taken_out_reverts_nothing(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run(EDITS, code=8)
    github_hub.merge(1)
    repo.aq("add", "Another")
    repo.run(EDITS, code=8)
    repo.aq("revert", "1", code=8)
    rewrite(github_hub, "git reset --hard HEAD^")
    assert "without the revert of task 1" in repo.run("exit 1").err
    assert repo.statuses() == ["completed", "completed"] and "[x]" in repo.read("tasks.md")


def test_work_that_came_by_pull_request_is_reverted_by_one(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1))
    repo.run(EDITS, "--land", "pr", code=8)
    github_hub.merge(1)
    repo.run("exit 1", "--land", "pr")
    repo.aq("revert", "1", code=8)
    assert repo.landed("task-1") == "1" and len(github_hub.pulls()) == 1


def test_a_rule_against_our_branches_is_named(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    script(repo.origin.path / "hooks/pre-receive", "echo GH006: protected branch; exit 1")
    assert repo.run(EDITS, code=1)["hint"].startswith(
        "allow pushes to the branches agent-queue/pr/"
    )


def test_a_description_does_not_name_the_home_folder(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run('touch work; echo "I cleared $HOME/.cache/x, in $HOME."', code=8)
    assert "> I cleared ~/.cache/x, in ~.\n" in only(github_hub.pulls())["body"]
