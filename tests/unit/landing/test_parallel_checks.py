import pytest

from agent_queue.core.landing import parallel_checks
from agent_queue.core.landing.parallel_checks import Room, Use


@pytest.mark.parametrize(
    ("use", "room", "checks"),
    [
        (Use(cores=1.03), Room(8, 1e12), 8),
        (Use(cores=4), Room(8, 1e12), 2),
        (Use(cores=1.9), Room(2, 1e12), 1),
        (Use(cores=0.01), Room(2, 1e12), 16),
        (Use(cores=1, memory=2e9), Room(32, 9e9), 2),
    ],
)
def test_auto_goes_by_cores_and_memory(use, room, checks):
    assert parallel_checks.fitting(use, room) == checks


def test_auto_does_not_widen_a_quick_check_or_one_whose_copies_have_just_collided():
    now = 10 * parallel_checks.COLLISION_SECONDS
    uses = [
        Use(busy_seconds=1),
        Use(busy_seconds=5, collided_at=now - 60),
        Use(busy_seconds=5, collided_at=now / 2),
    ]
    assert [parallel_checks.may_widen(use, now) for use in uses] == [False, False, True]


def test_patience_grows_each_time_that_it_runs_out():
    assert parallel_checks.patience(Use(), 0) is None
    assert [parallel_checks.patience(Use(seconds=30), times) for times in range(3)] == [
        120,
        480,
        1920,
    ]
