import pytest
from support.queues import claim, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.model.status import Failure
from agent_queue.core.scheduling import orchestrator
from agent_queue.core.scheduling.orchestrator import decide
from agent_queue.core.tasks import completion, editing, failures
from agent_queue.core.tasks.callers import Caller


def acts(queue):
    actions = [(action.action, action.id) for action in decide(queue, max_attempts=3)]
    assert decide(queue, max_attempts=3) == []
    return actions


def test_retries_back_off_and_end_and_spare_a_persons_verdict():
    queue = queue_of({}, {})
    failures.fail(queue, 2, Caller(), "not wanted")
    for back_off in (30, 60, None):
        failures.fail(queue, claim(queue).id, Caller(agent="a1"), "flaky")
        queue.now += (back_off or 9999) - 1
        assert acts(queue) == []
        queue.now += 1
        assert acts(queue) == ([("retry", 1)] if back_off else [])


def test_a_task_that_keeps_conflicting_waits_for_its_rival():
    queue = queue_of({"files": ("a.py",)}, {})
    claim(queue)
    queue.change(2, failure=Failure("conflict", files=("a.py",), conflicts=2))
    assert acts(queue) == [("hold", 2)]
    completion.complete(queue, 1, Caller())
    assert acts(queue) == [("unhold", 2)]


def test_what_unblocks_most_is_raised_unless_a_person_chose():
    queue = queue_of({}, {}, {"depends_on": (2,)}, {"depends_on": (3,)})
    assert acts(queue) == [("prioritize", 2)]
    editing.set_priority(queue, 2, 5)
    assert acts(queue) == []


def test_a_cluster_goes_to_the_agent_that_knows_it_until_it_goes_quiet():
    queue = queue_of(*[{"tags": ("db",)}] * 4)
    editing.assign(queue, 4, "by-hand")
    completion.complete(queue, claim(queue).id, Caller())
    assert acts(queue) == [("assign", 2), ("assign", 3)]
    queue.now += 601
    assert acts(queue) == [("unassign", 2), ("unassign", 3)]
    assert queue.get(4).assigned_to == "by-hand"


def test_neighbours_are_parted():
    queue = queue_of({"tags": ("db",)}, {"tags": ("db",)}, {"tags": ("ui",)})
    assert acts(queue) == [("reorder", 3)]


def test_a_pass_returns_expired_claims_and_syncs_and_a_dry_run_changes_nothing(repo):
    repo.plan("- [ ] one\n")
    repo.aq("claim", "--agent", "a")
    repo.age_claims(7200)
    repo.write({"tasks.md": "- [ ] one\n- [ ] two\n"})
    dry = repo.call("agent-orchestrate", "--once", "--dry-run")["actions"]
    assert [(each["action"], each["id"]) for each in dry] == [("sync", 2), ("release", 1)]
    assert repo.statuses() == ["in-progress"]
    assert repo.call("agent-orchestrate", "--once")["actions"] == dry
    assert repo.call("agent-orchestrate", "--once").json == {
        "project": "app",
        "dry_run": False,
        "actions": [],
    }


def test_its_assignments_lapse_without_it():
    queue = queue_of(*[{"tags": ["x"]}] * 3)
    completion.complete(queue, claim(queue, "w").id, Caller())
    orchestrator.decide(queue, 3)
    with pytest.raises(QueueError, match="2 kept for other agents") as refusal:
        claim(queue, "other")
    assert refusal.value.code == "not_yet"
    queue.now += 601
    assert claim(queue, "other").id == 2
