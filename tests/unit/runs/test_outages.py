"""Backing off from a model's service that is down. See "Outages" in docs/running.md."""

import pytest
from support.queues import queue_of

from agent_queue.core import breakers
from agent_queue.core.model.task import Claim
from agent_queue.core.runs import outages


def claim_at(moment):
    return Claim("token", "run/1", moment, 60, moment + 60, profile="claude")


def fail(queue):
    """Fail as in an outage, and return how long the profile is paused for."""
    outages.record(queue, claim_at(queue.now), "claude", "overloaded")
    return breakers.get(queue, "claude").open_until - queue.now


def pauses_until_the_run_stops(queue, at_most=30):
    began, pauses = queue.now, []
    for _ in range(at_most):
        pause = fail(queue)
        if outages.why_stop(queue, began, ""):
            break
        pauses.append(pause)
        queue.now += pause
    return pauses


def test_an_agent_that_has_never_answered_stops_the_run_after_42_seconds():
    queue = queue_of()
    began = queue.now
    assert sum(pauses_until_the_run_stops(queue)) == 42
    assert "overloaded" in outages.why_stop(queue, began, "").message


def test_an_agent_that_has_answered_is_given_about_an_hour():
    queue = queue_of()
    outages.record_answer(queue, "claude", queue.now)
    pauses = pauses_until_the_run_stops(queue)
    assert pauses[0] == 2 and pauses == sorted(pauses)
    assert sum(pauses) == pytest.approx(3600, rel=0.1)


def test_a_working_fallback_keeps_the_run_going():
    queue = queue_of()
    breakers.configure(queue, "claude", fallback_agent="codex")
    assert len(pauses_until_the_run_stops(queue, at_most=20)) == 20


def test_an_outage_stops_neither_a_later_run_nor_another_machines():
    queue = queue_of()
    began = queue.now
    pauses_until_the_run_stops(queue)
    assert outages.why_stop(queue, queue.now + 1, "") is None
    assert outages.why_stop(queue, began, "bee") is None


def test_slots_that_meet_the_same_outage_count_it_once():
    queue = queue_of()
    slow_slot = claim_at(queue.now - 1)
    fail(queue)
    queue.now += 5
    outages.record(queue, slow_slot, "claude", "overloaded")
    assert breakers.get(queue, "claude").outage.times == 1


@pytest.mark.parametrize(("answered_after", "state"), [(1, "closed"), (-1, "open")])
def test_only_an_answer_since_the_last_failure_ends_it(answered_after, state):
    queue = queue_of()
    fail(queue)
    outages.record_answer(queue, "claude", queue.now + answered_after)
    assert breakers.state(queue, "claude") == state
