import pytest
from support.queues import claim, queue_of
from support.world import Place, finish

from agent_queue.core.tasks import completion, editing
from agent_queue.core.tasks.callers import Caller


def test_sixteen_processes_claim_each_task_once(repo):
    repo.plan("".join(f"- [ ] task {number}\n" for number in range(12)))
    racers = [
        repo.start("agent-queue", "claim", "--agent", f"a{number % 3}") for number in range(16)
    ]
    replies = [finish(racer, None) for racer in racers]
    won = [reply.json for reply in replies if reply.code == 0]
    assert sorted(task["id"] for task in won) == list(range(1, 13))
    assert len({task["token"] for task in won}) == 12
    assert [reply.code for reply in replies].count(4) == 4


def test_claim_order():
    queue = queue_of(
        {"tags": ("ui",)},
        {"tags": ("db",)},
        {"tags": ("db",)},
        {},
        {"tags": ("ui",)},
        {"priority_level": 8},
        {"priority_level": 1},
        {"priority_level": 10},
    )
    completion.complete(queue, claim(queue, "me", task_id=1).id, Caller())
    claim(queue, "other", task_id=2)
    editing.assign(queue, 7, "me")
    editing.assign(queue, 8, "other")
    assert [claim(queue, "me").id for _ in range(5)] == [7, 6, 5, 4, 3]


def test_exit_codes_tell_waiting_from_nothing_left(repo):
    assert repo.aq("claim", "--agent", "a", code=3)["error"] == "no_items"
    repo.aq("add", "first")
    repo.aq("add", "second", "--depends-on", "1")
    repo.aq("claim", AGENT_QUEUE_AGENT="a")
    repo.aq("claim", "--agent", "b", code=4)
    waiter = repo.start("agent-queue", "claim", "--agent", "b", "--wait", "1m")
    repo.aq("complete", 1, "--agent", "a")
    assert finish(waiter)["id"] == 2


def test_a_repeated_request_id_gets_the_same_claim(repo):
    repo.plan("- [ ] one\n- [ ] two\n")
    first, again = (repo.aq("claim", "--agent", "a", "--request-id", "r").json for _ in range(2))
    assert (first["id"], first["token"]) == (again["id"], again["token"])


def test_an_expired_claim_returns_with_its_work_and_the_late_owner_is_refused(repo):
    repo.plan("- [ ] one\n")
    old = repo.claim().commit({"committed": "1"}).write({"untracked": "2", "README": "edited"})
    repo.age_claims(7200)
    new = repo.claim(agent="a1")
    assert [new.read(name) for name in ("committed", "untracked", "README")] == ["1", "2", "edited"]
    for command in (
        ["done"],
        ["complete", 1],
        ["release", 1],
        ["heartbeat", 1],
        ["fail", 1, "--reason", "x"],
    ):
        assert old.aq(*command, code=7)["error"] == "claim_lost"
    old.merge(code=7)
    repo.aq("yield", 1, "--token", old.task["token"], code=7)
    new.aq("done")
    assert repo.landed("untracked") == "2"


@pytest.mark.parametrize("own_worktree", [False, True])
def test_editing_the_worktree_keeps_the_claim(repo, own_worktree):
    repo.plan("- [ ] one\n")
    if own_worktree:
        repo.aq("claim", "--agent", "a1")
    place = repo.branch("task-1", {"a": "1"}) if own_worktree else repo.claim()
    repo.age_claims(7200)
    place.write({"just-now": "x"})
    repo.aq("claim", "--agent", "thief", code=4)
    assert repo.task(1)["agent"] == "a1"


def test_yield_gives_a_different_task_and_reorder_a_new_order(repo):
    repo.plan("- [ ] one\n- [ ] two\n- [ ] three\n")
    repo.aq("reorder", 3, "--before", 1)
    assert repo.aq("claim", "--agent", "a")["id"] == 3
    repo.aq("reorder", 1, "--after", 2)
    assert repo.aq("yield", 3, "--agent", "a")["id"] == 2
    assert repo.statuses() == ["pending", "in-progress", "pending"]


def test_unknown_and_failed_dependencies_are_never_met_and_are_named(repo):
    repo.plan(
        "- [ ] one (id: a)\n- [ ] two (after: a)\n- [ ] three (after: nowhere)\n- [ ] four [99]\n"
    )
    repo.aq("fail", 1, "--reason", "no")
    repo.aq("claim", "--agent", "a", code=3)
    for text in (repo.aq("status").out, repo.aq("plan").out):
        assert all(part in text for part in ("1 (failed)", "nowhere (unknown)", "99 (unknown)"))
    repo.aq("retry", "--all")
    assert repo.aq("claim", "--agent", "a")["id"] == 1


def test_a_goal_is_not_claimed_and_completes_with_its_children(repo):
    repo.plan("- [ ] goal\n  - [ ] one\n  - [ ] two\n")
    for expected in (2, 3):
        place = repo.claim().write({f"file{expected}": "x"})
        assert place.aq("done")["id"] == expected
    assert repo.landed("tasks.md") == "- [x] goal\n  - [x] one\n  - [x] two"


def test_a_worktree_gets_included_files_and_setup_and_commits_neither(repo):
    repo.publish({".gitignore": ".env\n", ".worktreeinclude": "/.env\n"}).write(
        {".env": "SECRET=1"}
    )
    repo.configured(setup="echo made > by-setup", check="test -e .env").aq("add", "one")
    place = repo.claim()
    assert (place.read(".env"), place.read("by-setup")) == ("SECRET=1", "made\n")
    place.write({"work": "x", ".gitignore": ""}).aq("done")
    assert (repo.landed("work"), repo.landed(".env"), repo.landed("by-setup")) == ("x", None, None)


def test_a_failed_setup_returns_the_task_uncharged(repo):
    repo.configured(setup="echo no registry; false").aq("add", "one")
    assert "no registry" in repo.aq("claim", "--agent", "a", "--worktree", code=1)["message"]
    assert (repo.task(1)["status"], repo.task(1)["attempts"]) == ("pending", 0)


def test_the_longer_way(repo):
    repo.plan("- [ ] one\n")
    repo.aq("claim", "--agent", "a")
    place = repo.branch("mine", {"a": "1"})
    assert place.aq("complete", 1, "--agent", "a", code=1)["error"] == "not_landed"
    place.merge()
    assert Place(repo.path).aq("complete", 1, "--agent", "a", "--branch", "mine")["commit"]
    assert repo.read("tasks.md") == "- [x] one\n"


def test_done_needs_a_change_or_says_why_there_is_none(repo):
    repo.plan("- [ ] one\n")
    place = repo.claim()
    assert place.aq("done", code=1)["error"] == "nothing_to_land"
    place.aq("done", "--result", "NO CHANGE: it was there")
    assert (repo.read("tasks.md"), place.path.exists()) == ("- [x] one\n", False)


def test_a_dependant_starts_from_a_base_that_holds_its_dependency(repo):
    repo.plan("- [ ] one (id: a)\n- [ ] two (after: a)\n")
    repo.git("switch", "-qc", "elsewhere")
    repo.claim().write({"first": "1"}).aq("done")
    assert repo.claim().read("first") == "1"


@pytest.mark.parametrize("old_work", [{}, {"half": "1"}])
def test_a_new_owner_with_a_worktree_of_its_own_lands_its_own_work(repo, old_work):
    repo.plan("- [ ] one\n")
    repo.claim().write(old_work).aq("release", 1)
    repo.aq("claim", "--agent", "b")
    place = repo.branch("mine", {"whole": "1"})
    assert place.aq("complete", 1, "--agent", "b", code=1)["error"] == "not_landed"
    assert place.aq("complete", 1, "--branch", "mistyped", code=1)["error"] == "not_landed"
    place.aq("done", 1, "--agent", "b")
    assert (repo.landed("whole"), repo.landed("half")) == ("1", None)


def test_work_on_a_branch_of_the_main_checkout_is_not_taken_for_none(repo):
    repo.plan("- [ ] one\n")
    repo.aq("claim", "--agent", "a")
    repo.git("switch", "-qc", "feature")
    assert (
        repo.commit({"a": "1"}).aq("complete", 1, "--agent", "a", code=1)["error"] == "not_landed"
    )
    finish(repo.start("sh", "-c", repo.aq("done", 1, "--agent", "a", code=1)["hint"]))
    assert (repo.landed("a"), repo.statuses()) == ("1", ["completed"])


def test_a_former_owner_cannot_land_a_branch_of_its_own(repo):
    repo.plan("- [ ] one\n")
    repo.aq("claim", "--agent", "a")
    place = repo.branch("mine", {"a": "1"})
    repo.age_claims(7200)
    repo.aq("claim", "--agent", "b")
    place.merge("--agent", "a", code=7)


def test_a_dependant_never_starts_without_what_landed_unpushed(repo):
    repo.plan("- [ ] one\n")
    repo.run("echo 1 > first", "--no-push")
    repo.aq("add", "two", "--depends-on", 1)
    repo.clone(repo.path.with_name("other")).publish({"meanwhile": "1"})
    finish(repo.start("sh", "-c", repo.aq("claim", "--agent", "a", "--worktree", code=1)["hint"]))
    assert repo.claim().read("first") == "1\n"


def test_standing_in_an_unrelated_worktree_does_not_excuse_unlanded_work(repo):
    repo.plan("- [ ] one\n")
    elsewhere = repo.branch("unrelated", {"b": "1"})
    elsewhere.merge()
    repo.claim().commit({"a": "1"}).aq("release", 1)
    assert elsewhere.aq("complete", 1, code=1)["error"] == "not_landed"
