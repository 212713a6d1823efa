from support.queues import queue_of

from agent_queue.core.checks import flakes


def test_flakes_are_counted_and_listed_worst_first_and_then_by_name():
    queue = queue_of()
    flakes.record(queue, ["f::c", "f::b"])
    flakes.record(queue, ["f::c", "f::a"])
    assert flakes.worst_first(queue) == [("f::c", 2), ("f::a", 1), ("f::b", 1)]


def test_a_landing_without_flakes_changes_nothing():
    queue = queue_of()
    flakes.record(queue, [])
    assert not queue.dirty


def test_the_test_that_has_not_flaked_for_longest_is_forgotten_first():
    queue = queue_of()
    for test in ("f::again", "f::quiet", "f::quiet", "f::quiet", "f::again"):
        flakes.record(queue, [test])
    flakes.record(queue, [f"g::{number}" for number in range(flakes.KEPT - 1)])

    counts = dict(flakes.worst_first(queue))
    assert len(counts) == flakes.KEPT
    assert counts["f::again"] == 2 and "f::quiet" not in counts
