import pytest

from agent_queue.core.landing import batch_sizing


@pytest.mark.parametrize(
    ("members", "newcomers", "seconds", "restarts"),
    [(2, 28, 3, True), (2, 28, 40, False), (20, 1, 3, False), (1, 1, 1, True)],
)
def test_a_batch_begins_again_only_while_that_saves_more_than_it_loses(
    members, newcomers, seconds, restarts
):
    assert batch_sizing.is_outgrown(members, newcomers, seconds, usual_seconds=60) == restarts
