"""Pausing an agent that keeps failing. See "Breakers" in docs/running.md."""

import pytest
from support.queues import claim, queue_of

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError


def tripped(seconds_ago):
    queue = queue_of({})
    breakers.trip(queue, "claude", "it crashed")
    queue.now += seconds_ago
    return queue


@pytest.mark.parametrize(
    ("tasks", "seconds_apart", "state"),
    [
        ([1, 2, 3, 4], 1, "closed"),
        ([1, 2, 3, 4, 5], 1, "open"),
        ([1, 2, 3, 4, 5], 20, "closed"),
        ([1, 1, 1, 1, 1, 1], 1, "closed"),
        ([1, 2, 3, 4, 1], 1, "closed"),
    ],
)
def test_it_opens_when_five_different_tasks_fail_within_a_minute(tasks, seconds_apart, state):
    queue = queue_of()
    for task in tasks:
        queue.now += seconds_apart
        breakers.record_failure(queue, "claude", "it crashed", task)
    assert breakers.state(queue, "claude") == state
    assert breakers.state(queue, "codex") == "closed"


def test_after_300_seconds_it_lets_one_task_through():
    assert not breakers.admits(tripped(299), "claude")

    queue = tripped(300)
    assert breakers.admits(queue, "claude")
    claim(queue, "claude")
    assert not breakers.admits(queue, "claude")


@pytest.mark.parametrize(("seconds", "state"), [(10, "open"), (300, "closed")])
def test_only_a_success_after_the_pause_closes_it(seconds, state):
    queue = tripped(seconds)
    breakers.record_success(queue, "claude")
    assert breakers.state(queue, "claude") == state


def test_one_failure_after_the_pause_opens_it_again():
    queue = tripped(300)
    breakers.record_failure(queue, "claude", "it crashed", 1)
    assert breakers.state(queue, "claude") == "open"


@pytest.mark.parametrize(
    ("paused", "working"),
    [("", "a"), ("b", "a"), ("a", "b"), ("a b", "c"), ("a b c", None)],
)
def test_the_first_fallback_that_works_stands_in_even_in_a_circle(paused, working):
    queue = queue_of()
    for name, fallback in ("ab", "bc", "ca"):
        breakers.configure(queue, name, fallback_agent=fallback)
    for name in paused.split():
        breakers.trip(queue, name, "usage limit")
    assert breakers.stand_in(queue, "a") == working


@pytest.mark.parametrize("limit", ["failure_threshold", "window_seconds", "cooldown_seconds"])
def test_a_limit_must_be_above_zero(limit):
    with pytest.raises(QueueError) as refusal:
        breakers.configure(queue_of(), "claude", **{limit: 0})
    assert refusal.value.code == "usage"
