import pytest

from agent_queue.core.log_retention import KEPT, MOST, Log, to_delete


@pytest.mark.parametrize(
    ("tasks", "deleted"),
    [
        ([9] * KEPT, []),
        ([9] * MOST, range(300, 400)),
        ([None] * 398 + [1, 2], range(298, 398)),
        ([1] * 399 + [2], range(299, 399)),
        ([None] * 60 + [1] * 340, [*range(50, 60), *range(310, 400)]),
    ],
)
def test_the_newest_logs_stay_and_then_those_of_each_unfinished_task(tasks, deleted):
    logs = [Log(str(age), task) for age, task in enumerate(tasks)]
    assert sorted(int(log.name) for log in to_delete(logs, {1, 2})) == list(deleted)
