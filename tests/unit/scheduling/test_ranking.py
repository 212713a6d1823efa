"""Which task is claimed next, and why the others wait. See "Claims" in docs/workers.md."""

import pytest
from support.queues import claim, put_task, queue_of

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import MetOutage, SeemedLimited
from agent_queue.core.scheduling import ranking
from agent_queue.core.scheduling.ranking import WaitsForFile, WaitsForTasks
from agent_queue.core.tasks import completion
from agent_queue.core.tasks.callers import Caller


def best(queue, agent="me"):
    task = ranking.best_ready(queue, [], lambda task: ranking.is_offered(queue, task, agent), agent)
    return task and task.id


def ids(tasks):
    return [task.id for task in tasks]


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        pytest.param({"assigned_to": "me"}, {"priority_level": 9}, id="assigned, over priority"),
        pytest.param({"priority_level": 6, "tags": ("busy",)}, {}, id="priority, over tags"),
        pytest.param({}, {"tags": ("busy", "known")}, id="away from others, over known tags"),
        pytest.param({"tags": ("known",)}, {}, id="known tags, over position"),
        pytest.param({}, {"priority_level": 9, "delay": SeemedLimited()}, id="a doubtful limit"),
        pytest.param({}, {"priority_level": 9, "delay": MetOutage(0)}, id="a doubtful outage"),
        pytest.param({}, {"priority_level": 9, "assigned_to": "other"}, id="another's task"),
        pytest.param({}, {"priority_level": 9, "depends_on": (2,)}, id="a dependant"),
    ],
)
def test_what_a_claim_prefers(winner, loser):
    queue = queue_of({"tags": ("known",)}, {"tags": ("busy",)}, {}, {})
    completion.complete(queue, claim(queue, "me", task_id=1).id, Caller())
    claim(queue, "other", task_id=2)
    put_task(queue, 3, **loser)
    put_task(queue, 4, **winner)
    assert best(queue) == 4


def test_equal_tasks_go_in_queue_order_and_a_goal_is_never_offered():
    queue = queue_of({}, {"parent": 1}, {})
    assert ids(ranking.survey(queue, []).ready) == [2, 3]
    assert best(queue) == 2


def test_a_paused_agents_tasks_go_to_its_fallback_alone():
    queue = queue_of({})
    put_task(queue, 1, assigned_to="other")
    breakers.configure(queue, "other", fallback_agent="me")
    assert best(queue) is None

    breakers.trip(queue, "other", "usage limit")
    assert (best(queue), best(queue, "third")) == (1, None)


@pytest.mark.parametrize(
    ("status", "why"),
    [
        ("pending", "waits for 1"),
        ("in-progress", "waits for 1"),
        ("merging", "waits for 1"),
        ("failed", "waits for 1 (failed)"),
        ("held", "waits for 1 (held)"),
        ("cancelled", "waits for 1 (cancelled)"),
        ("completed", None),
    ],
)
def test_only_a_completed_dependency_lets_a_task_start(status, why):
    queue = queue_of({}, {"depends_on": (1,)})
    put_task(queue, 1, status=status)
    assert ranking.why_blocked(queue, queue.get(2), ranking.survey(queue, [])) == why


def test_a_task_waits_for_what_its_goal_depends_on_and_for_what_is_unknown():
    queue = queue_of({}, {"depends_on": (1,)}, {"parent": 2}, {})
    put_task(queue, 4, unknown_dependencies=("T9",))
    found = ranking.survey(queue, [])
    assert found.blocked == {3: WaitsForTasks(), 4: WaitsForTasks()}
    assert ranking.why_blocked(queue, queue.get(4), found) == "waits for T9 (unknown)"


def test_a_task_in_flight_keeps_its_files_even_from_an_earlier_task():
    queue = queue_of({"files": ["a.py"]}, {})
    claim(queue, task_id=2)
    put_task(queue, 2, files=("a.py",))
    found = ranking.survey(queue, [])
    assert found.blocked == {1: WaitsForFile("a.py", 2)}
    assert ranking.why_blocked(queue, queue.get(1), found) == "waits for a.py, which task 2 has"


def test_a_dependant_does_not_keep_a_file_from_the_task_that_it_waits_for():
    queue = queue_of({"files": ["a.py"]}, {"files": ["a.py"]})
    put_task(queue, 1, depends_on=(2,))
    assert best(queue) == 2


def test_the_plan_has_ready_tasks_first_and_then_the_rest_by_depth():
    queue = queue_of({}, {"depends_on": (1,)}, {"depends_on": (2,)}, {"priority_level": 9})
    put_task(queue, 3, priority_level=9)
    assert ids(ranking.likely_order(queue, [])) == [4, 1, 2, 3]


@pytest.mark.parametrize(("task", "before", "after"), [(2, 1, None), (1, None, 2)])
def test_a_move_is_refused_if_priority_would_undo_it(task, before, after):
    equal = queue_of({}, {})
    ranking.move_as_shown(equal, task, before, after)
    assert best(equal) == 2

    with pytest.raises(QueueError) as refusal:
        ranking.move_as_shown(queue_of({"priority_level": 7}, {}), task, before, after)
    assert refusal.value.hint == "agent-queue priority 2 7"
