"""What a person does on the forge stands, and a task is done only if its work was merged."""

import pytest
from support.pull_requests import EDITS, hosted, only
from support.world import boxes, finish, script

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


def test_a_renamed_target_is_followed(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run(EDITS, code=8)
    repo.origin.git("branch", "-m", "main", "trunk")
    github_hub.edit(1, base="trunk")
    github_hub.merge(1)
    assert repo.run("exit 1", code=1)["hint"] == "agent-queue init --target trunk"
    assert repo.statuses() == ["completed"]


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


def rewrite(hub, command):
    """A teammate runs the command on our branch, pushes it by force, and merges it."""
    pull = only(hub.pulls())
    clone = hub.clone()
    clone.git("switch", "-q", "--detach", f"origin/{pull['branch']}")
    finish(clone.start("sh", "-c", command))
    clone.git("push", "-qf", hub.teammate_url, f"HEAD:refs/heads/{pull['branch']}")
    hub.merge(pull["number"], "merge", delete_branch=True)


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
