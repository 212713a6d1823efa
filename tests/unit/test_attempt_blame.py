"""Which failures cost a task an attempt. See "When an attempt goes wrong" in docs/running.md."""

import pytest
from support.queues import claim, landing_request, put_landing, put_task, queue_of

from agent_queue.core import attempt_blame
from agent_queue.core.errors import QueueError
from agent_queue.core.model import landing
from agent_queue.core.model.landing import (
    CheckFailed,
    CheckLog,
    Conflicted,
    Errored,
    Merged,
    TargetRed,
    Withdrawn,
)
from agent_queue.core.model.status import Failure

LOG = CheckLog("check.log", "the end")
MERGED = Merged("commit")
CONFLICT = Conflicted("base", ("a.py",))
RED = CheckFailed("base", LOG)
CLASH = CheckFailed("base", LOG, is_clash=True)
TARGET_RED = TargetRed("base", LOG, "fix main")
ERROR = Errored("remote_unreachable", "No route.", "try again")
LOST = landing.TestsLost(("f::a",), ())


@pytest.mark.parametrize(
    ("result", "failure"),
    [
        (CONFLICT, Failure("conflict", files=("a.py",))),
        (RED, Failure("check_failed", "the end")),
        (MERGED, None),
        (TARGET_RED, None),
        (ERROR, None),
        (LOST, None),
        (Withdrawn(), None),
    ],
)
def test_only_a_conflict_or_a_failed_check_is_the_tasks_fault(result, failure):
    assert attempt_blame.failure_of_landing(result) == failure


def test_the_author_of_a_flaky_test_is_told_which_it_is():
    failure = attempt_blame.failure_of_landing(CheckFailed("base", LOG, flaky_tests=("f::new",)))
    assert failure.kind == "check_failed"
    assert "flaky" in failure.detail and "f::new" in failure.detail


@pytest.mark.parametrize(
    "code", ["conflict_markers", "commit_refused", "nested_work", "add_refused"]
)
def test_what_an_agent_left_in_its_worktree_is_its_fault(code):
    assert attempt_blame.failure_of_attempt(QueueError(code, "Why.")) == Failure(code, "Why.")


@pytest.mark.parametrize(
    "code",
    [
        "message_refused",
        "hook_broken",
        "setup_failed",
        "disk_full",
        "remote_unreachable",
        "push_rejected",
        "git_timeout",
        "internal",
        "a_code_that_nobody_foresaw",
    ],
)
def test_every_other_error_is_ours_or_the_machines(code):
    assert attempt_blame.failure_of_attempt(QueueError(code, "Why.")) is None


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (ERROR, True),
        (TARGET_RED, True),
        (CONFLICT, False),
        (RED, False),
        (LOST, False),
        (MERGED, False),
    ],
)
def test_what_another_machine_might_still_land(result, expected):
    assert attempt_blame.may_be_this_machines(result) == expected


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (landing_request(1, since="base"), True),
        (landing_request(1), False),
        (landing_request(since="base"), False),
        (landing_request(1, since="base", takes_in_target=True), False),
    ],
    ids=["a task", "no known base", "no task", "has the target in it"],
)
def test_what_is_tried_on_its_own_base_before_it_is_blamed(asked, expected):
    assert attempt_blame.may_clash(asked) == expected


@pytest.mark.parametrize(
    ("result", "attempts", "is_free"),
    [
        (CLASH, 0, True),
        (CLASH, 2, True),
        (CONFLICT, 0, False),
        (CONFLICT, 1, False),
        (CONFLICT, 2, True),
        (RED, 0, False),
        (RED, 2, False),
    ],
)
def test_a_clash_or_the_last_conflict_is_free_while_others_land(result, attempts, is_free):
    queue = queue_of({}, {})
    claim(queue)
    task = put_task(queue, 1, attempts=attempts)
    put_landing(queue, landing_request(2), MERGED, at=queue.now + 10)
    assert attempt_blame.yields_to_others(queue, task, result, 3) == is_free


@pytest.mark.parametrize(
    ("other_task", "result", "landed_after", "failed_after"),
    [
        pytest.param(2, MERGED, -10, None, id="it landed before the claim"),
        pytest.param(2, MERGED, 10, 20, id="it has excused an earlier failure"),
        pytest.param(2, RED, 10, None, id="it did not land"),
        pytest.param(1, MERGED, 10, None, id="it is the task's own"),
        pytest.param(None, MERGED, 10, None, id="it is no task's"),
    ],
)
def test_each_free_try_takes_another_tasks_landing(other_task, result, landed_after, failed_after):
    queue = queue_of({}, {})
    task = claim(queue)
    if failed_after:
        task = put_task(queue, 1, failure=Failure("clash", at=queue.now + failed_after))
    put_landing(queue, landing_request(other_task), result, at=queue.now + landed_after)
    assert not attempt_blame.yields_to_others(queue, task, CLASH, 3)


def test_the_next_brief_has_the_step_then_the_tests_then_the_end_of_the_log():
    log = CheckLog("log", "the end", step="tests", failed_tests=(("f::a", "one\ntwo"),))
    assert attempt_blame.what_failed(log).splitlines() == [
        "The step `tests` failed.",
        "Failed: f::a",
        "  one",
        "  two",
        "Its output ends:",
        "the end",
    ]


def test_a_flood_of_failures_does_not_flood_the_brief():
    failed = tuple((f"f::t{number}", "x" * 10_000) for number in range(500))
    text = attempt_blame.what_failed(CheckLog("log", "the end", failed_tests=failed))
    assert len(text) < 12_000
    assert "More tests failed." in text and text.endswith("the end")
