"""What a person does on the forge stands, and a task is done only if its work was merged."""

import pytest
from support.pull_requests import EDITS, hosted, only
from support.world import boxes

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


def test_work_that_came_by_pull_request_is_reverted_by_one(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1))
    repo.run(EDITS, "--land", "pr", code=8)
    github_hub.merge(1)
    repo.run("exit 1", "--land", "pr")
    repo.aq("revert", "1", code=8)
    assert repo.landed("task-1") == "1" and len(github_hub.pulls()) == 1
