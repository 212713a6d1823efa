"""What the end of an attempt does to its task. See "When an attempt goes wrong" in docs/running.md."""

import pytest
from support.queues import landing_request, put_landing, put_task, queue_of, runner_claim

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.gate import decision
from agent_queue.core.model.landing import CheckLog
from agent_queue.core.model.status import Failure, HeldForRevert, NeedsPerson
from agent_queue.core.model.task import Usage, Work
from agent_queue.core.runs import outcomes
from agent_queue.core.runs.outcomes import (
    Failed,
    Finished,
    InfrastructureFailure,
    Limited,
    LoggedOut,
    NoChange,
    Report,
    SentBack,
    Stopped,
    Unavailable,
    Waits,
)
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.callers import Caller

MAX_ATTEMPTS = 3
FINISHED = Finished(landing_request(1, result="Added it."), files=("a.py",))
CRASHED = Failed(Failure("agent_failed", "Traceback"), "it exited 1")
DISK_FULL = QueueError("disk_full", "The disk is full.", "free some space")
LIMITED = Limited("usage limit", until=5000, is_guess=False)
SEEMS_LIMITED = Limited("rate limit", until=None, is_guess=True)
OUTAGE = Unavailable("overloaded", "529")


def end(queue, task, result, **fields):
    report = Report(result, Usage(), Work())._replace(**fields)
    outcomes.conclude(queue, task.id, task.claim, report, MAX_ATTEMPTS)
    return queue.get(task.id)


def attempt(queue, result, task_id=1, **fields):
    """Claim the task and end its attempt so. Return the task as it then is."""
    return end(queue, runner_claim(queue, task_id=task_id), result, **fields)


@pytest.mark.parametrize(
    ("result", "status", "attempts", "breaker"),
    [
        (FINISHED, "merging", 0, "closed"),
        (NoChange("It is there already."), "completed", 0, "closed"),
        (Waits(NeedsPerson("answer", "Which one?"), "Asked."), "held", 0, "closed"),
        (SentBack("Add a test."), "pending", 0, "closed"),
        (CRASHED, "pending", 1, "closed"),
        (InfrastructureFailure(DISK_FULL), "pending", 0, "closed"),
        (LIMITED, "pending", 0, "open"),
        (SEEMS_LIMITED, "pending", 0, "open"),
        (OUTAGE, "pending", 0, "open"),
        (LoggedOut("please log in"), "pending", 0, "open"),
        (Stopped(), "pending", 0, "closed"),
    ],
)
def test_what_each_ending_costs(result, status, attempts, breaker):
    queue = queue_of({})
    task = attempt(queue, result)
    assert (task.status, task.attempts) == (status, attempts)
    assert breakers.state(queue, "claude") == breaker


def test_finished_work_waits_if_its_task_is_being_reverted():
    queue = queue_of({})
    revert = put_landing(queue, landing_request(reverts=1))
    task = attempt(queue, FINISHED)
    assert (task.hold, task.attempts) == (HeldForRevert(1), 0)
    assert list(queue.open_landings()) == [revert]


def test_finished_work_asks_to_land_and_keeps_its_files():
    queue = queue_of({})
    assert attempt(queue, FINISHED).work.files == ("a.py",)
    assert [landing.request for landing in queue.open_landings()] == [FINISHED.request]


def test_a_task_fails_with_its_last_attempt():
    queue = queue_of({})
    statuses = [attempt(queue, CRASHED).status for _ in range(MAX_ATTEMPTS)]
    assert statuses == ["pending", "pending", "failed"]
    assert queue.get(1).failure.detail == "Traceback"


def test_the_reviewers_remarks_reach_the_next_agent():
    (note,) = attempt(queue_of({}), SentBack("Add a test.")).notes
    assert "Add a test." in note


def test_usage_adds_up_over_attempts():
    queue = queue_of({})
    attempt(queue, CRASHED, usage=Usage(100, 0.5))
    assert attempt(queue, Stopped(), usage=Usage(20, 0.25)).usage == Usage(120, 0.75)


@pytest.mark.parametrize("result", [FINISHED, NoChange("Done."), CRASHED, Stopped()])
def test_a_former_owner_changes_nothing_but_what_was_spent(result):
    queue = queue_of({})
    former = runner_claim(queue)
    lifecycle.release(queue, 1, Caller(), "taken away")
    owner = runner_claim(queue)

    task = end(queue, former, result, usage=Usage(100), work=Work(message="feat: stale"))
    assert (task.status, task.claim, task.attempts) == ("in-progress", owner.claim, 0)
    assert task.work == owner.work and task.usage.tokens == 100
    assert queue.open_landings() == []


def test_work_that_only_we_failed_to_submit_needs_no_second_agent():
    task = attempt(queue_of({}), InfrastructureFailure(DISK_FULL, FINISHED.request))
    assert (task.work.finished_head, task.result) == ("head", "Added it.")
    assert (task.delay.code, task.delay.hint) == ("disk_full", "free some space")


def test_a_refusal_of_our_commit_message_names_the_setting():
    refusal = QueueError("message_refused", "subject must begin with feat:")
    task = attempt(queue_of({}), outcomes.of_error(refusal))
    assert task.attempts == 0
    assert "commit_message" in task.delay.hint and task.delay.detail == refusal.message


@pytest.mark.parametrize(
    ("kind", "breaker"),
    [
        ("agent_failed", "open"),
        ("timed_out", "open"),
        ("gate_refused", "closed"),
        ("check_failed", "closed"),
    ],
)
def test_five_failed_tasks_pause_a_profile_unless_its_agent_works(kind, breaker):
    queue = queue_of(*[{}] * 5)
    for task_id in range(1, 6):
        attempt(queue, Failed(Failure(kind), "it failed"), task_id)
    assert breakers.state(queue, "claude") == breaker


def test_a_usage_limit_pauses_the_profile_until_its_reset_time():
    queue = queue_of({})
    attempt(queue, LIMITED)
    assert breakers.get(queue, "claude").open_until == 5000


@pytest.mark.parametrize("result", [LIMITED, OUTAGE])
def test_a_reviewers_trouble_pauses_the_reviewer_and_not_the_author(result):
    queue = queue_of({})
    task = attempt(queue, result, reviewer="codex")
    assert (task.status, task.attempts, task.delay) == ("pending", 0, None)
    assert breakers.state(queue, "codex") == "open"
    assert breakers.state(queue, "claude") == "closed"


def test_a_lost_login_on_one_machine_pauses_no_other():
    queue = queue_of({})
    end(queue, runner_claim(queue, clone="ant"), LoggedOut("please log in"))
    assert breakers.state(queue, "claude") == "closed"


@pytest.mark.parametrize("result", [SEEMS_LIMITED, OUTAGE])
@pytest.mark.parametrize(("has_another_worked", "attempts"), [(True, 1), (False, 0)])
def test_trouble_that_comes_back_after_another_task_has_worked_is_the_tasks_own(
    result, has_another_worked, attempts
):
    queue = queue_of({}, {})
    attempt(queue, result)
    queue.now += 600
    if has_another_worked:
        attempt(queue, NoChange("Done."), task_id=2, answered_ago=1)
    assert attempt(queue, result).attempts == attempts


def test_a_limit_that_the_cli_itself_reports_is_never_the_tasks_own():
    queue = queue_of({})
    put_task(queue, 1, failure=Failure("seemed_limited"))
    assert attempt(queue, LIMITED).attempts == 0


@pytest.mark.parametrize(
    ("code", "expected"), [("conflict_markers", Failed), ("disk_full", InfrastructureFailure)]
)
def test_an_error_is_the_agents_or_ours(code, expected):
    assert type(outcomes.of_error(QueueError(code, "Why."))) is expected


@pytest.mark.parametrize(
    ("decided", "status", "attempts"),
    [
        (decision.Refuse("a.py holds a key"), "pending", 1),
        (decision.Broken(CheckLog("log", "E501")), "pending", 1),
        (decision.Revise("Add a test."), "pending", 0),
        (decision.RetryLater("usage limit"), "pending", 0),
        (decision.AwaitApproval("it changes ci.yml"), "held", 0),
    ],
)
def test_what_each_decision_of_the_gate_costs(decided, status, attempts):
    task = attempt(queue_of({}), outcomes.of_gate(decided, "Added it."))
    assert (task.status, task.attempts) == (status, attempts)


def test_a_refused_author_is_told_why_and_how_to_insist():
    failure = outcomes.of_gate(decision.Refuse("a.py holds a key"), "Added it.").failure
    assert failure.detail.splitlines() == ["a.py holds a key", decision.FIX_OR_INSIST]


@pytest.mark.parametrize(
    "result",
    [
        Failed(Failure("agent_failed", "saw made-up-key"), "said made-up-key"),
        InfrastructureFailure(QueueError("hook_broken", "printed made-up-key")),
        Unavailable("bad made-up-key", "sent made-up-key"),
        Limited("made-up-key is spent", None, False),
        LoggedOut("made-up-key has expired"),
    ],
)
def test_no_secret_survives_in_what_a_process_printed(result):
    redacted = outcomes.redacted(result, lambda text: text.replace("made-up-key", "***"))
    assert type(redacted) is type(result)
    assert "made-up-key" not in repr(redacted) and "***" in repr(redacted)
