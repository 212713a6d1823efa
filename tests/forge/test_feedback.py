"""What CI and reviewers say of a pull request reaches an agent, or else the user."""

import pytest
from support.pull_requests import EDITS, age_pulls, briefs, hosted, only, recording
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
    report = repo.run("echo NO CHANGE: fine", code=1)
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


@pytest.mark.parametrize("land", ["pr", "pr-per-task"])
def test_someone_who_works_alone_sends_work_back_by_a_comment(hub, tmp_path, land):
    repo = hosted(hub, tmp_path, boxes(1), land=land)
    repo.run(EDITS, code=8)
    pull, runs = only(hub.pulls()), tmp_path / "runs"
    agent = f"echo >> {runs}; if grep -q 'task-1:1: Say more'; then echo more >> task-1; else echo NO CHANGE: fine; fi"

    hub.review(pull["number"], "comment", "LGTM!", by="bot")
    repo.run(agent, code=8)
    assert not runs.exists()

    hub.review(pull["number"], "comment", "I like how short it is", by="bot")
    for _ in range(2):
        assert not repo.run(agent, code=8)["needs_you"]
    assert runs.read_text() == "\n"

    hub.review(pull["number"], "comment", "", [("task-1", 1, "Say more")], by="bot")
    repo.run(agent, code=8)
    assert repo.origin.git("show", f"{pull['branch']}:task-1").split() == ["1", "more"]


def test_one_quick_status_does_not_merge_a_new_head(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), auto_merge=True, **PER_TASK)
    repo.claim().write({"new": "1"}).aq("done", code=8)
    github_hub.status(only(github_hub.pulls())["head"], "success", "quick")

    def is_merged():
        for _ in range(2):  # GitHub does not know at first whether it can be merged.
            repo.call("agent-orchestrate", "--once")
        return not github_hub.pulls()

    assert not is_merged()
    age_pulls(repo)
    assert is_merged()
