import pytest
from support.queues import landing_request, put_landing, put_task, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import Publishing
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import HeldForRevert, NeedsPerson
from agent_queue.core.model.task import Completion
from agent_queue.core.tasks import completion, undoing
from agent_queue.core.tasks.callers import Caller


def test_a_dependant_cannot_be_approved_behind_a_revert_that_has_yet_to_land():
    queue = queue_of({}, {"depends_on": [1]}, {})
    put_task(queue, 1, status="completed", completion=Completion(1, commit="c"))
    for task_id in (2, 3):
        put_task(queue, task_id, status="held", hold=NeedsPerson("approval", "It changes CI."))
    put_landing(queue, landing_request(reverts=1))

    with pytest.raises(QueueError, match="being reverted"):
        requests.request(queue, landing_request(2), Caller())
    assert requests.request(queue, landing_request(3), Caller()).is_open


def landed_once():
    queue = queue_of({})
    put_task(queue, 1, status="completed", completion=Completion(1, commit="first"))
    return queue


def test_a_task_can_neither_be_reopened_nor_land_more_behind_its_own_revert():
    queue = landed_once()
    put_landing(queue, landing_request(reverts=1))
    with pytest.raises(QueueError, match="Task 1 is being reverted"):
        undoing.reopen(queue, 1)

    put_task(queue, 1, status="held", hold=NeedsPerson("approval", "It changes CI."))
    with pytest.raises(QueueError, match="Task 1 is being reverted"):
        requests.request(queue, landing_request(1), Caller())


@pytest.mark.parametrize("has_arrived", [False, True])
def test_a_revert_is_refused_if_the_task_landed_more_while_it_was_being_made(has_arrived):
    queue = landed_once()
    undone = undoing.reopen(queue, 1).landed_before
    if has_arrived:
        completion.complete(queue, 1, Caller(), commit="second")
    else:
        landing = requests.request(queue, landing_request(1), Caller())
        queue.put_landing(replace(landing, state=Publishing()))
    with pytest.raises(QueueError, match="landing more work"):
        undoing.begin_revert(queue, 1, undone)


def test_the_task_to_revert_first_is_the_last_in_the_chain_even_if_it_is_open_again():
    queue = queue_of({}, {}, {"depends_on": [1]})
    put_task(queue, 2, depends_on=(3,))
    for task_id in (1, 3, 2):
        put_task(queue, task_id, status="completed", completion=Completion(1, commit=f"c{task_id}"))
    undoing.reopen(queue, 2)
    assert undoing.to_revert_first(queue, 1).id == 2
    assert undoing.to_revert_first(queue, 2) is None


def test_a_task_that_needs_two_reverted_ones_is_held_until_both_are_back():
    queue = queue_of({}, {}, {"depends_on": [2]}, {"depends_on": [1, 3]})
    for task_id in (1, 2, 3):
        put_task(queue, task_id, status="completed", completion=Completion(1, commit=f"c{task_id}"))
    for task_id in (1, 2):
        undoing.record_revert(queue, task_id, f"r{task_id}")

    completion.finish(queue, 1, "someone")
    assert queue.get(4).hold == HeldForRevert(2)
    completion.finish(queue, 2, "someone")
    assert queue.get(4).status == "pending"
