"""The timeline says whose time each stretch was, and how it ended."""

import pytest
from support.queues import claim, landing_request, put_landing, queue_of, runner_claim

from agent_queue.core.landing import progress, requests
from agent_queue.core.model.landing import Conflicted, Merged
from agent_queue.core.model.pull_request import Proposal
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import Excused, Failure, NeedsPerson
from agent_queue.core.runs import run_claims
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import failures, inbox, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.views import timeline


def drawn(queue, *names, killed=None):
    names = names or ("lane", "start", "end", "colour")
    spans = timeline.spans(queue.events, queue, killed)
    return [tuple(span[name] for name in names) for span in spans]


def at(queue, now):
    queue.now = now
    return queue


def waits(kind):
    return lambda queue: inbox.wait_for_person(queue, 1, Caller(), NeedsPerson(kind, "why"))


@pytest.mark.parametrize(
    ("ending", "colour", "words"),
    [
        (waits("answer"), "in-progress", "needs answer: why"),
        (waits("approval"), "in-progress", "needs approval: why"),
        (waits("help"), "failed", "needs help: why"),
        (lambda queue: lifecycle.hold(queue, 1, reason="later"), "in-progress", "held: later"),
        (lambda queue: lifecycle.release(queue, 1, Caller()), "in-progress", "released"),
        (lambda queue: failures.fail(queue, 1, Caller(), "no"), "failed", "failed: no"),
        (
            lambda queue: failures.count_attempt(queue, 1, Failure("timed_out"), "slow", 3),
            "failed",
            "timed out: slow",
        ),
        (
            lambda queue: failures.excuse(queue, 1, Excused("setup_failed", 0), "no network"),
            "in-progress",
            "setup failed: no network",
        ),
    ],
)
def test_only_work_that_failed_or_was_given_up_is_red(ending, colour, words):
    queue = queue_of({})
    runner_claim(queue)
    ending(at(queue, 1010))
    assert drawn(at(queue, 1020), "end", "colour", "words")[0] == (1010, colour, words)


def test_waiting_for_approval_is_nobodys_work():
    queue = queue_of({})
    runner_claim(queue)
    waits("approval")(at(queue, 1010))
    at(queue, 5000).log("approved", 1, "operator")
    landing = requests.request(at(queue, 5001), landing_request(1), Caller())
    progress.close(at(queue, 5005), landing, Merged("commit", "base"))
    assert drawn(queue) == [
        ("run/1", 1000, 1010, "in-progress"),
        ("Waiting for you", 1010, 5000, "held"),
        ("Merges", 5001, 5005, "merging"),
    ]
    assert drawn(queue, "agent", "is_waiting") == [("run/1", False), (None, True), (None, False)]


@pytest.mark.parametrize(("attempts", "after"), [(3, [("a1", 1020, 1030, "in-progress")]), (1, [])])
def test_a_worker_goes_on_after_a_refused_landing_unless_that_was_its_last_try(attempts, after):
    queue = queue_of({})
    caller = Caller(claim(queue).claim.token)
    requests.request(at(queue, 1010), landing_request(1), caller)
    transition(at(queue, 1020), 1, "in-progress")
    failures.count_attempt(queue, 1, Failure("check_failed"), "red", attempts)
    assert drawn(at(queue, 1030))[1:] == [("Merges", 1010, 1020, "failed"), *after]


@pytest.mark.parametrize(("killed", "end"), [({"run": 1035}, 1035), ({}, 1020)])
def test_a_killed_runs_work_ends_at_its_last_sign_of_life(killed, end):
    queue = queue_of({})
    runner_claim(queue)
    run_claims.renew(at(queue, 1020), "run")
    work = ("run/1", 1000, end, "in-progress")
    assert drawn(at(queue, 9000), killed=killed) == [work]
    run_claims.release_abandoned(queue, "", lambda _: False, killed)
    claim(queue, "run/1", runner="next")
    assert drawn(at(queue, 9010)) == [work, ("run/1", 9000, 9010, "in-progress")]


def test_a_killed_run_gets_no_downtime_if_a_person_moves_its_task_first():
    queue = queue_of({})
    runner_claim(queue)
    lifecycle.hold(at(queue, 1050), 1)
    work = ("run/1", 1000, 1035, "in-progress")
    assert drawn(queue, killed={"run": 1035}) == [work]
    run_claims.release_abandoned(queue, "", lambda _: False, {"run": 1035})
    assert drawn(queue) == [work]


@pytest.mark.parametrize(
    "taking",
    [
        claims.expire,
        lambda queue: lifecycle.release(queue, 1, Caller()),
        lambda queue: lifecycle.hold(queue, 1),
        lambda queue: lifecycle.cancel(queue, 1),
    ],
)
def test_a_silent_worker_is_not_given_the_time_until_its_task_is_taken(taking):
    queue = queue_of({})
    claim(queue)
    claims.heartbeat(at(queue, 1020), 1, Caller())
    taking(at(queue, 9000))
    assert drawn(queue) == [("a1", 1000, 1020, "in-progress")]


def test_an_open_pull_request_is_a_wait_in_a_lane_of_its_own():
    queue = queue_of({})
    transition(queue, 1, "merging")
    queue.change(1, proposal=replace(Proposal("branch"), waits=True))
    queue.log("proposed", 1, "run/1")
    assert drawn(at(queue, 2000), "lane", "end", "is_waiting") == [("Pull requests", 2000, True)]
    transition(queue, 1, "completed")
    queue.log("completed", 1, "forge")
    assert drawn(at(queue, 3000), "end", "words") == [(2000, "merged")]


@pytest.mark.parametrize(
    ("outcome", "is_logged", "spans"),
    [
        (None, False, [(1000, 1010, "cancelled", "going on")]),
        (Merged("commit", "base"), True, [(1000, 1010, "cancelled", "reverted")]),
        (Conflicted("base", ("file",)), False, [(1000, 1010, "failed", "its revert did not land")]),
        (
            Merged("commit", "base", pull="branch"),
            True,
            [
                (1000, 1010, "cancelled", "its revert was put in a pull request"),
                (2000, 2000, "cancelled", "reverted"),
            ],
        ),
    ],
)
def test_a_revert_is_drawn_once_and_as_nobodys_work(outcome, is_logged, spans):
    queue = queue_of({})
    put_landing(queue, landing_request(reverts=1), outcome, at=1010)
    at(queue, spans[-1][1])
    if is_logged:
        queue.log("reverted", 1, "operator")
    assert drawn(queue, "start", "end", "colour", "words") == spans


def test_what_goes_on_agrees_with_the_queue_when_events_are_missing():
    queue = queue_of({}, {})
    claim(queue)
    transition(at(queue, 1010), 1, "pending")
    claim(queue, "a2", task_id=2)
    queue.events.pop()
    assert drawn(at(queue, 1020), "lane", "start", "end", "outcome") == [
        ("a1", 1000, 1010, "released"),
        ("a2", 1010, 1020, None),
    ]
