"""A landing's way from queued to closed, and what its result means for its task."""

import pytest
from support.queues import claim, landing_request, put_landing, put_task, queue_of, runner_claim

from agent_queue.core.checks import flakes
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress, requests
from agent_queue.core.model import landing as model
from agent_queue.core.model.landing import (
    Candidate,
    CheckFailed,
    CheckLog,
    Conflicted,
    Errored,
    Merged,
    TargetRed,
    Withdrawn,
)
from agent_queue.core.tasks import lifecycle
from agent_queue.core.tasks.callers import Caller

MAX_ATTEMPTS = 3
LOG = CheckLog("log", "the end")
MERGED = Merged("commit", "base")
CONFLICT = Conflicted("base", ("a.py",))
RED = CheckFailed("base", LOG)
TARGET_RED = TargetRed("base", LOG, "fix main")
ERROR = Errored("remote_unreachable", "No route.", "try again")
LOST = model.TestsLost(("f::a",), ())
CANDIDATE = Candidate("base", "commit")


def submitted(queue, owner=runner_claim, **fields):
    """Claim the next task, and ask for its work to land."""
    task = owner(queue)
    return requests.request(queue, landing_request(task.id, **fields), Caller(task.claim.token))


def states(queue):
    return [progress.status_word(landing) for landing in queue.ledger.landings.values()]


@pytest.mark.parametrize(("owner", "status"), [(runner_claim, "pending"), (claim, "in-progress")])
@pytest.mark.parametrize(
    ("result", "word", "attempts"),
    [
        (CONFLICT, "conflict", 1),
        (RED, "check_failed", 1),
        (TARGET_RED, "check_failed", 0),
        (ERROR, "error", 0),
        (LOST, "tests_lost", 0),
        (Withdrawn(), "cancelled", 0),
    ],
)
def test_work_that_does_not_land_goes_back_and_a_worker_keeps_its_claim(
    owner, status, result, word, attempts
):
    queue = queue_of({})
    progress.close(queue, submitted(queue, owner), result, MAX_ATTEMPTS)
    assert states(queue) == [word]
    assert (queue.get(1).status, queue.get(1).attempts) == (status, attempts)


@pytest.mark.parametrize(
    ("result", "needs_agent"),
    [(CONFLICT, True), (RED, True), (TARGET_RED, False), (ERROR, False), (LOST, False)],
)
def test_only_work_that_is_at_fault_needs_another_agent(result, needs_agent):
    queue = queue_of({})
    progress.close(queue, submitted(queue), result, MAX_ATTEMPTS)
    assert queue.get(1).work.finished_head == (None if needs_agent else "head")


@pytest.mark.parametrize(
    ("result", "has_another_landed", "status", "attempts"),
    [
        (RED, True, "failed", 3),
        (CONFLICT, False, "failed", 3),
        (CONFLICT, True, "pending", 2),
        (CheckFailed("base", LOG, is_clash=True), True, "pending", 2),
    ],
)
def test_the_last_attempt_is_not_lost_to_newer_work(result, has_another_landed, status, attempts):
    queue = queue_of({}, {})
    landing = submitted(queue)
    put_task(queue, 1, attempts=2)
    queue.now += 10
    if has_another_landed:
        progress.close(queue, submitted(queue), MERGED)
    progress.close(queue, landing, result, MAX_ATTEMPTS)
    assert (queue.get(1).status, queue.get(1).attempts) == (status, attempts)


def test_a_merge_completes_its_task_once_and_counts_its_flaky_tests():
    queue = queue_of({})
    landing = submitted(queue, result="Added it.")
    merged = Merged("commit", flaky=True, flaky_tests=("f::a",))
    for _ in range(2):
        progress.record_merge(queue, landing.id, merged, (), {})

    task = queue.get(1)
    assert (task.status, task.commit, task.result) == ("completed", "commit", "Added it.")
    assert task.attempts == 0 and flakes.worst_first(queue) == [("f::a", 1)]


def test_a_workers_lease_starts_again_when_its_work_comes_back():
    queue = queue_of({})
    landing = submitted(queue, claim)
    queue.now += 3600
    progress.close(queue, landing, RED, MAX_ATTEMPTS)
    assert queue.get(1).claim.expires_at > queue.now


def test_a_held_task_that_a_person_tried_to_merge_is_held_again():
    queue = queue_of({})
    held = lifecycle.hold(queue, 1, reason="not yet")
    landing = requests.request(queue, landing_request(1), Caller())
    progress.close(queue, landing, CONFLICT, MAX_ATTEMPTS)
    assert queue.get(1).standing == held.standing


def test_a_round_that_ends_queues_again_what_it_did_not_publish():
    queue = queue_of({}, {})
    ids = [submitted(queue).id, submitted(queue).id]
    progress.begin_checking(queue, ids)
    assert states(queue) == ["checking", "checking"]

    assert progress.begin_publishing(queue, {ids[0]: CANDIDATE})
    progress.end_round(queue, ids)
    assert states(queue) == ["publishing", "queued"]


def test_nothing_is_pushed_if_one_of_the_stack_was_withdrawn():
    queue = queue_of({}, {})
    first, second = submitted(queue), submitted(queue)
    requests.withdraw(queue, first)
    assert not progress.begin_publishing(queue, {first.id: CANDIDATE, second.id: CANDIDATE})
    assert states(queue) == ["cancelled", "queued"]


@pytest.mark.parametrize(("is_settled", "state"), [(False, "publishing"), (True, "checking")])
def test_a_push_that_may_have_arrived_is_not_forgotten(is_settled, state):
    queue = queue_of({})
    landing = submitted(queue)
    progress.begin_publishing(queue, {landing.id: CANDIDATE})
    progress.begin_checking(queue, [landing.id], is_settled)
    assert states(queue) == [state]
    assert queue.ledger.landings[landing.id].pushes == (CANDIDATE,)


def test_a_target_that_moves_eight_times_ends_the_request_and_blames_nobody():
    queue = queue_of({})
    landing = submitted(queue)
    for _ in range(7):
        progress.restart(queue, [landing.id])
    assert states(queue) == ["queued"]

    progress.restart(queue, [landing.id])
    assert queue.ledger.landings[landing.id].outcome.code == "target_busy"
    assert queue.get(1).attempts == 0


@pytest.mark.parametrize(
    ("result", "refused_on", "state"),
    [
        (ERROR, "bee", "queued"),
        (TARGET_RED, "bee", "queued"),
        (RED, "bee", "check_failed"),
        (CONFLICT, "bee", "conflict"),
        (ERROR, "ant", "error"),
    ],
)
def test_a_machine_leaves_to_others_what_may_be_its_own_fault(result, refused_on, state):
    queue = queue_of({})
    landing = submitted(queue, clone="ant")
    progress.refuse(queue, landing.id, result, refused_on, MAX_ATTEMPTS, {})
    assert states(queue) == [state]


def test_a_request_is_not_passed_between_machines_for_ever():
    queue = queue_of({})
    landing = submitted(queue, clone="ant")
    for _ in range(progress.MAX_RESTARTS + 1):
        progress.refuse(queue, landing.id, ERROR, "bee", MAX_ATTEMPTS, {})
    assert states(queue) == ["error"]


def test_a_machine_gives_up_only_its_own_requests():
    queue = queue_of({}, {})
    submitted(queue, clone="ant")
    submitted(queue, clone="bee")
    error = QueueError("disk_full", "The disk is full.")
    assert progress.give_up(queue, "ant", error)
    assert states(queue) == ["error", "queued"]
    assert not progress.give_up(queue, "ant", error)


@pytest.mark.parametrize(
    ("result", "fields", "is_kept"),
    [
        pytest.param(RED, {"awaited": False}, False, id="nobody will ask"),
        pytest.param(RED, {}, True, id="its caller has not heard"),
        pytest.param(MERGED, {"awaited": False}, True, id="its branch lives on"),
        pytest.param(MERGED, {"awaited": False, "delete_branch": True}, False, id="it is gone"),
    ],
)
def test_an_old_result_is_kept_only_while_it_is_needed(result, fields, is_kept):
    queue = queue_of()
    old = progress.close(queue, put_landing(queue, landing_request(**fields)), result)
    for _ in range(progress.KEPT_OUTCOMES):
        queue.now += 1
        progress.close(queue, put_landing(queue, landing_request(awaited=False)), RED)
    assert (old.id in queue.ledger.landings) == is_kept
