"""Who may act on a task. A former owner may not."""

import pytest
from support.queues import claim, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.tasks import callers, completion, lifecycle
from agent_queue.core.tasks.callers import OPERATOR, Caller


def test_the_owner_and_the_operator_may_act():
    task = claim(queue_of({}), "ann")
    token = task.claim.token
    for caller in (Caller(token), Caller(agent="ann"), Caller(token, "ann")):
        assert callers.authorise(task, caller) == "ann"
    assert callers.authorise(task, Caller()) == OPERATOR


@pytest.mark.parametrize("caller", [Caller("wrong"), Caller(""), Caller(agent="bob")])
def test_anyone_else_is_refused(caller):
    with pytest.raises(QueueError) as refusal:
        callers.authorise(claim(queue_of({}), "ann"), caller)
    assert refusal.value.code == "claim_lost"


@pytest.mark.parametrize("next_owner", [None, "bob", "ann"])
def test_an_old_token_is_refused_even_under_the_same_name(next_owner):
    queue = queue_of({})
    token = claim(queue, "ann").claim.token
    lifecycle.release(queue, 1, Caller(), "taken away")
    if next_owner:
        claim(queue, next_owner)
    with pytest.raises(QueueError) as refusal:
        callers.authorise(queue.get(1), Caller(token, "ann"))
    assert refusal.value.code == "claim_lost"


def test_whoever_completed_a_task_may_repeat_the_call():
    queue = queue_of({})
    token = claim(queue, "ann").claim.token
    completion.complete(queue, 1, Caller(token))
    assert callers.authorise(queue.get(1), Caller(token)) == "ann"
    assert callers.task_of_token(queue, token) is None


def test_a_worker_without_a_claim_cannot_undo_a_persons_hold():
    held = lifecycle.hold(queue_of({}), 1)
    with pytest.raises(QueueError) as refusal:
        callers.authorise(held, callers.worker(held, None))
    assert refusal.value.code == "claim_lost"
