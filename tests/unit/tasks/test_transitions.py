"""Which changes of status are legal, and what each takes away from a task."""

import pytest
from support.queues import claim, landing_request, put_landing, put_task, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Publishing, Withdrawn
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import HeldByGoal, HeldByMark, HeldByPerson, Standing
from agent_queue.core.model.task import Work
from agent_queue.core.tasks import transitions
from agent_queue.core.tasks.transitions import transition

UNOWNED = ["pending", "held", "failed", "cancelled", "completed"]


@pytest.mark.parametrize(
    ("status", "wanted", "command"),
    [
        ("held", "in-progress", "unhold"),
        ("failed", "in-progress", "retry"),
        ("cancelled", "in-progress", "retry"),
        ("cancelled", "merging", "retry"),
        ("cancelled", "completed", "retry"),
        ("in-progress", "in-progress", "show"),
        ("completed", "in-progress", "show"),
        ("completed", "merging", "show"),
        ("completed", "failed", "show"),
        ("completed", "cancelled", "show"),
        ("completed", "completed", "show"),
    ],
)
def test_an_illegal_move_changes_nothing_and_names_the_way_out(status, wanted, command):
    queue = queue_of({})
    before = put_task(queue, 1, status=status)
    with pytest.raises(QueueError) as refusal:
        transition(queue, 1, wanted)
    assert (refusal.value.code, refusal.value.hint) == ("illegal_state", f"agent-queue {command} 1")
    assert queue.get(1) == before


@pytest.mark.parametrize(
    "path",
    [
        "in-progress merging completed",
        "in-progress merging in-progress failed pending",
        "held merging completed",
        "failed completed",
        "cancelled pending",
        "completed pending",
        "completed held pending",
    ],
)
def test_the_usual_lives_of_a_task(path):
    queue = queue_of({})
    assert [transition(queue, 1, status).status for status in path.split()] == path.split()


@pytest.mark.parametrize("status", UNOWNED)
def test_a_task_that_loses_its_owner_frees_its_files_and_keeps_its_work(status):
    queue = queue_of({})
    claim(queue, "ann")
    put_task(queue, 1, work=Work("branch", files=("a.py",)))

    task = transition(queue, 1, status)
    assert task.claim is None and task.work == Work("branch")
    assert task.agent == ("ann" if status in ("completed", "failed") else None)
    assert task.hold == (HeldByPerson() if status == "held" else None)
    assert (task.completion is not None) == (status == "completed")


def test_the_claim_lasts_through_a_landing_and_back():
    queue = queue_of({})
    owner = claim(queue).claim
    assert transition(queue, 1, "merging").claim == owner
    assert transition(queue, 1, "in-progress").claim == owner


@pytest.mark.parametrize("status", UNOWNED)
def test_a_task_that_loses_its_owner_does_not_land(status):
    queue = queue_of({}, {})
    transition(queue, 1, "merging")
    own, other = (put_landing(queue, landing_request(task)) for task in (1, 2))
    transition(queue, 1, status)
    assert queue.ledger.landings[own.id].outcome == Withdrawn()
    assert queue.open_landings() == [other]


@pytest.mark.parametrize("status", UNOWNED)
def test_a_task_cannot_be_taken_away_during_its_push(status):
    queue = queue_of({})
    transition(queue, 1, "merging")
    queue.put_landing(replace(put_landing(queue, landing_request(1)), state=Publishing()))
    with pytest.raises(QueueError) as refusal:
        transition(queue, 1, status)
    assert (refusal.value.code, queue.get(1).status) == ("busy", "merging")


def test_a_reopened_task_forgets_its_completion():
    queue = queue_of({})
    transition(queue, 1, "completed")
    assert transition(queue, 1, "pending").completion is None


def test_only_a_new_status_counts_as_a_move():
    queue = queue_of({})
    held_at = transition(queue, 1, "held").moved_at
    queue.now += 10
    assert transition(queue, 1, "held", hold=HeldByMark()).moved_at == held_at
    assert transition(queue, 1, "pending").moved_at == held_at + 10


@pytest.mark.parametrize(
    ("is_named", "expected"),
    [(False, Standing("held", "not yet", HeldByGoal())), (True, Standing())],
)
def test_a_held_goal_at_any_height_holds_a_task_unless_a_person_names_it(is_named, expected):
    queue = queue_of({}, {"parent": 1}, {"parent": 2})
    claim(queue)
    transition(queue, 1, "held", reason="not yet")
    assert transition(queue, 3, "pending", despite_goals=is_named).standing == expected


@pytest.mark.parametrize(
    ("was", "expected"),
    [
        (Standing("failed", "it crashed"), Standing("failed", "it crashed")),
        (Standing("held", "later", HeldByMark()), Standing("held", "later", HeldByMark())),
        (Standing("held", None, HeldByGoal()), Standing()),
    ],
)
def test_a_task_goes_back_to_where_it_stood_unless_its_goal_was_let_go(was, expected):
    queue = queue_of({}, {"parent": 1})
    transition(queue, 2, "merging")
    assert transitions.restore(queue, 2, was).standing == expected
