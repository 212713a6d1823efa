"""Rules that hold by whichever way a task is reached."""

import re

import pytest
from support.queues import queue_of
from support.world import ROOT

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress, requests
from agent_queue.core.model.landing import Conflicted, LandingRequest, Route
from agent_queue.core.scheduling import orchestrator
from agent_queue.core.tasks import editing, failures, lifecycle
from agent_queue.core.tasks.callers import Caller


def test_a_child_that_comes_to_a_held_goal_is_held_until_the_goal_is_let_go():
    queue = queue_of({}, {"parent": 1}, {})
    lifecycle.cancel(queue, editing.add(queue, title="retried", parent=1).id)
    lifecycle.hold(queue, 1)
    editing.edit(queue, 3, parent=1)
    lifecycle.retry(queue, 4)
    editing.add(queue, title="added", parent=1)
    assert {task.status for task in queue.tasks.values()} == {"held"}
    lifecycle.unhold(queue, 1)
    assert {task.status for task in queue.tasks.values()} == {"pending"}


def test_a_retry_lets_in_no_cycle_that_was_made_while_it_was_cancelled():
    queue = queue_of({}, {"depends_on": (1,)})
    lifecycle.cancel(queue, 2)
    editing.edit(queue, 1, depends_on=(2,))
    with pytest.raises(QueueError, match="wait for each other"):
        lifecycle.retry(queue, 2)


def test_a_former_owner_cannot_revive_a_cancelled_task():
    queue = queue_of({})
    lifecycle.cancel(queue, 1)
    with pytest.raises(QueueError) as refusal:
        lifecycle.requeue(queue, 1, Caller("an old token"))
    assert refusal.value.code == "claim_lost"


def test_retrying_an_archived_goal_revives_its_children(either_store, repo):
    def bury(queue):
        goal = editing.add(queue, title="goal")
        editing.add(queue, title="child", parent=goal.id)
        lifecycle.cancel(queue, goal.id)

    repo.project.store.update(bury)
    repo.project.store.update(
        lambda queue: [
            lifecycle.cancel(queue, editing.add(queue, title="t").id) for _ in range(400)
        ]
    )
    assert not {1, 2} & set(repo.project.store.read().tasks)
    repo.aq("retry", 1)
    assert repo.aq("claim", "--agent", "a")["title"] == "child"


@pytest.mark.parametrize("way_out", ["cancel", "move", "remove the box"])
def test_a_goal_completes_when_its_last_open_child_goes(repo, way_out):
    repo.write({"tasks.md": "- [ ] goal\n  - [ ] one\n  - [ ] two\n- [ ] other\n"})
    repo.aq("add-file", "tasks.md", "--unit", "leaf")
    repo.aq("complete", 2)
    if way_out == "cancel":
        repo.aq("cancel", 3)
    elif way_out == "move":
        repo.aq("edit", 3, "--parent", 4)
    else:
        repo.write({"tasks.md": repo.read("tasks.md").replace("  - [ ] two\n", "")}).aq(
            "add-file", "tasks.md"
        )
    assert repo.task(1)["status"] == "completed"


def test_a_failed_merge_leaves_a_held_task_held(repo):
    repo.aq("add", "one")
    worker = repo.claim().commit({"bad": "x"})
    worker.aq("release", 1)
    repo.aq("hold", 1)
    repo.merge(worker.task["branch"], code=6)
    assert repo.task(1)["status"] == "held"


def test_only_the_core_changes_a_queue():
    change = re.compile(
        r"\bqueue\.(change|put|put_landing|insert|log)\(|\.ledger\.[\w.\[\]]+ [-+|]?= "
    )
    package = ROOT / "agent_queue"
    outside = [
        path
        for path in package.rglob("*.py")
        if path.relative_to(package).parts[0] not in ("core", "store")
    ]
    assert outside and not [path.name for path in outside if change.search(path.read_text())]


def test_a_list_cannot_close_a_ring_of_goals_that_a_person_began(repo):
    repo.write({"tasks.md": "- [ ] one\n- [ ] two\n"}).aq("add-file", "tasks.md", "--unit", "leaf")
    repo.aq("add", "by hand", "--parent", 2)
    repo.aq("edit", 1, "--parent", 3)
    repo.write({"tasks.md": "- [ ] one\n  - [ ] two\n"})
    assert repo.aq("add-file", "tasks.md", code=1)["error"] == "cycle"


def test_a_goals_own_branch_does_not_complete_it_before_its_children(repo):
    repo.aq("add", "one")
    worker = repo.claim().commit({"part": "1"})
    worker.aq("release", 1)
    repo.aq("add", "the rest", "--parent", 1)
    assert (
        repo.merge(worker.task["branch"], code=1)["error"] == "illegal_state"
        and repo.statuses() == ["pending"] * 2
    )


def test_a_goal_opens_again_when_its_last_childs_box_comes_back(repo):
    repo.write({"tasks.md": "- [ ] goal\n  - [ ] one\n  - [ ] two\n"}).aq(
        "add-file", "tasks.md", "--unit", "leaf"
    )
    repo.aq("complete", 2)
    repo.write({"tasks.md": "- [ ] goal\n  - [x] one\n"}).aq("add-file", "tasks.md")
    repo.write({"tasks.md": repo.read("tasks.md") + "  - [ ] two\n"}).aq("add-file", "tasks.md")
    assert repo.statuses() == ["pending", "completed", "pending"]


def test_a_merge_that_does_not_land_undoes_no_decision_of_a_persons():
    queue = queue_of({}, {})
    lifecycle.hold(queue, 1)
    failures.fail(queue, 2, Caller(), "not wanted")
    landings = [
        requests.request(queue, LandingRequest(f"b{n}", "head", Route("main"), task=n), Caller())
        for n in (1, 2)
    ]
    assert lifecycle.release(queue, 1, Caller()).status == "held"
    progress.close(queue, landings[1], Conflicted("base", ("a.py",)), max_attempts=9)
    queue.now += 10_000
    assert not orchestrator.decide(queue, 9) and queue.get(2).status == "failed"
