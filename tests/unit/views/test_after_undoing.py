"""What is told of tasks once a person has reopened, reverted or cancelled some."""

import pytest
from support.queues import claim, landing_request, put_landing, put_task, queue_of

from agent_queue.core.model.task import Work
from agent_queue.core.tasks import completion, graph, lifecycle, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import inbox, report, task_states


def land(queue, task_id):
    claim(queue, task_id=task_id)
    completion.complete(queue, task_id, Caller(), "I did it.", commit=f"commit-{task_id}")


def reverted(*others):
    """Return a queue whose first task has landed, and has been reverted."""
    queue = queue_of({}, *others)
    land(queue, 1)
    undoing.record_revert(queue, 1, "revert")
    return queue


def items(queue):
    return [(item["kind"], item["id"]) for item in inbox.items(queue, inbox.Machine())]


@pytest.mark.parametrize("is_held", [False, True])
def test_a_task_is_reverted_even_if_it_had_begun_again(is_held):
    queue = queue_of({})
    land(queue, 1)
    undoing.reopen(queue, 1)
    put_task(queue, 1, work=Work(branch="second-try"))
    if is_held:
        lifecycle.hold(queue, 1)
    undoing.record_revert(queue, 1, "revert")
    assert task_states.of(queue.get(1)) == "reverted"


def test_work_that_has_landed_again_is_not_called_reverted():
    queue = reverted({"depends_on": [1]})
    lifecycle.unhold(queue, 1)
    land(queue, 1)
    undoing.reopen(queue, 1)
    lifecycle.hold(queue, 1)
    assert task_states.of(queue.get(1)) == "held"
    assert graph.reverted_dependencies(queue, queue.get(2)) == []


def test_a_task_that_is_marked_as_done_does_not_quote_its_reverted_try():
    queue = reverted()
    task = completion.complete(queue, 1, Caller())
    assert report.entry(queue, task, task_states.of(task))["summary"] == ""


def test_a_hold_for_a_task_that_will_not_come_back_is_in_the_inbox():
    queue = reverted({"depends_on": [1]})
    assert items(queue) == []
    lifecycle.cancel(queue, 1)
    assert items(queue) == [("stuck", 2)]


def test_a_needed_goal_whose_tasks_are_all_cancelled_is_in_the_inbox():
    queue = queue_of({"goal": True}, {"parent": 1}, {"depends_on": [1]})
    lifecycle.cancel(queue, 2)
    assert items(queue) == [("stuck", 1)]
    completion.complete(queue, 1, Caller())
    assert items(queue) == []


def test_a_hold_for_a_revert_that_was_killed_before_it_was_queued_is_in_the_inbox():
    queue = queue_of({}, {"depends_on": [1]})
    land(queue, 1)
    undoing.begin_revert(queue, 1, undoing.all_landed(queue, queue.get(1)))
    assert items(queue) == [("stuck", 2)]
    put_landing(queue, landing_request(reverts=1))
    assert items(queue) == []
