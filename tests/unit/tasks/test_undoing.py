import pytest
from support.queues import landing_request, put_landing, put_task, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Completion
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
