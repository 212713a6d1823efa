"""What CI and reviewers say of a pull request reaches an agent, or else the user."""

import pytest
from support.pull_requests import EDITS, briefs, hosted, only, recording
from support.world import boxes

PER_TASK = {"land": "pr-per-task"}
MORE = "echo more >> task-$ID"


@pytest.mark.parametrize("state", ["failure", "cancelled"])
def test_an_agent_sees_where_a_job_stopped(github_hub, tmp_path, state):
    repo = hosted(github_hub, tmp_path, boxes(1), **PER_TASK)
    github_hub.narrow_token()
    repo.run(EDITS, code=8)
    github_hub.status(only(github_hub.pulls())["head"], state, log="test_total ...")
    repo.run(recording(tmp_path, MORE), code=8)
    told = briefs(tmp_path, 1)
    assert "test_total ..." in told and "Post job" not in told
    assert ("runs out of time" in told) == (state == "cancelled")


@pytest.mark.parametrize("why", ["the target is red too", "the agent changes nothing"])
def test_a_run_that_leaves_ci_red_is_not_ok(github_hub, tmp_path, why):
    repo = hosted(github_hub, tmp_path, boxes(1), **PER_TASK)
    repo.run(EDITS, code=8)
    head = only(github_hub.pulls())["head"]
    github_hub.status(head, "failure")
    if why == "the target is red too":
        github_hub.status(repo.origin.git("rev-parse", "main"), "failure")
    report = repo.run("true", code=1)
    assert not report["ok"] and only(report["pull_requests"])["red"]
    github_hub.status(head, "success")
    assert repo.run("exit 1", code=8)["ok"]


@pytest.mark.parametrize("status", [403, 502])
def test_an_error_of_the_forge_is_kept_to_its_pull_request(github_hub, tmp_path, status):
    repo = hosted(github_hub, tmp_path, boxes(2), **PER_TASK)
    repo.run(EDITS, code=8)
    first, second = github_hub.pulls()
    github_hub.status(first["head"], "failure")
    github_hub.server.failing[f"{first['head']}/status"] = status
    github_hub.review(second["number"], "changes", "Say more")
    reply = repo.run(MORE, code=1)
    assert f"{first['url']}: The forge" in reply.err
    assert [pull["head"] in (first["head"], second["head"]) for pull in github_hub.pulls()] == [
        True,
        False,
    ]
