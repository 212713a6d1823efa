"""What a run was told stays with its tasks."""

import pytest
from support.world import boxes

ASKS = "echo half > work; echo 'QUESTION: Which?'"


def test_a_review_survives_a_conflict_and_a_later_run(repo):
    repo.publish({"file": "a\n"}).plan(boxes(1))
    repo.run("echo b > file", "--review", "person", code=8)
    repo.publish({"file": "c\n"}).aq("approve", 1, code=5)
    repo.run("echo unseen > file", code=8)
    assert repo.landed("file") == "c"


def test_a_review_holds_for_a_worker_and_for_work_added_before_approval(repo):
    repo.plan(boxes(1))
    repo.run(ASKS, "--review", "person", code=8)
    repo.aq("reply", 1, "The first")
    worker = repo.claim()
    worker.aq("done", code=8)
    worker.commit({"unseen": "1"})
    repo.aq("approve", 1, code=8)
    assert not repo.landed("unseen")


def test_a_review_reaches_the_tasks_that_the_run_did_not_until_it_is_taken_back(repo):
    repo.plan("- [ ] one (id: a)\n- [ ] two (id: b) (after: a)\n- [ ] three (after: b)\n")
    repo.run("touch file$ID", "--review", "person", code=8)
    repo.aq("approve", 1)
    repo.run("touch file$ID", code=8)
    repo.aq("approve", 2)
    repo.run("touch file$ID", "--review", "none")
    assert repo.statuses() == ["completed"] * 3


@pytest.fixture
def begun_without_pushing(repo):
    repo.plan(boxes(1))
    repo.run(ASKS, "--no-push", code=8)
    repo.aq("reply", 1, "The first")
    return repo


def test_a_later_run_pushes_work_begun_with_no_push_only_if_told_to(begun_without_pushing):
    repo = begun_without_pushing
    assert repo.run("echo DONE")["left"][0][
        "hint"
    ] == "agent-queue run --no-push" and not repo.landed("work")
    repo.run("echo DONE", "--land", "push")
    assert repo.landed("work") == "half"


def test_a_worker_does_not_push_work_begun_with_no_push(begun_without_pushing):
    repo = begun_without_pushing
    repo.claim().aq("done")
    assert repo.git("show", "main:work") == "half" and not repo.landed("work")
