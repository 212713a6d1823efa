"""What the user is told of the token and the repository, before any agent starts."""

import os

import pytest
from support.pull_requests import EDITS, hosted
from support.world import boxes

from agent_queue.service.forge import rights


def problems(hub, repo):
    os.environ.update(hub.environment)
    return rights.problems(repo.project)


def test_no_request_is_made_where_work_is_pushed(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1))
    assert problems(github_hub, repo) == [] and not github_hub.server.api.requests


@pytest.mark.parametrize(
    ("lacks", "remedies"),
    [
        ((), []),
        (("issues",), []),
        (("pull_requests", "actions"), ["Pull requests: write", "Actions: read"]),
        (("statuses", "contents"), ["Commit statuses: read", "Contents: write"]),
    ],
)
def test_each_right_that_is_needed_and_missing_is_named(github_hub, tmp_path, lacks, remedies):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr", auto_merge=True)
    github_hub.narrow_token(*lacks)
    assert [remedy.split("`")[1] for _, remedy in problems(github_hub, repo)] == remedies
    assert len(github_hub.server.api.requests) <= 7


def test_a_missing_token_and_a_reader_s_have_their_remedies(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    ((_, remedy),) = rights.problems(repo.project)
    assert "gh auth login" in remedy
    github_hub.demote()
    ((_, remedy),) = problems(github_hub, repo)
    assert "write access" in remedy


def test_a_run_says_that_pull_requests_stay_in_a_fork(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    github_hub.fork()
    said = repo.call("agent-queue", "run", *repo.agent(EDITS), code=8).err
    assert "origin is a fork of upstream/app. Pull requests open in the fork" in said
