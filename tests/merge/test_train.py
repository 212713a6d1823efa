import psutil
import pytest
from support.world import Gate, finish, is_alive, script, signal_all, until

from agent_queue.core.landing.batch_sizing import batch_size
from agent_queue.service.processes import detached_processes


def train(repo, tmp_path, branches, **settings):
    """Queue the branches behind one whose check is held, and return their outcomes and the number of their checks."""
    gate = Gate(tmp_path)
    repo.configured(check=f"{gate.command}; ! grep . bad*", **settings)
    places = [
        repo.branch(f"b{number}", files) for number, files in enumerate([{"first": "1"}, *branches])
    ]
    for position, place in enumerate(places, 1):
        assert place.merge("--wait", 0, code=4)["position"] == position
        gate.wait()
    status = repo.merge("status").json
    assert (status["locked"], status["holder"]["branch"], len(status["waiting"])) == (
        True,
        "b0",
        len(branches),
    )
    gate.open()
    return [place.merge(code=None).json for place in places[1:]], len(gate.visitors()) - 1


@pytest.mark.parametrize(("batch", "checks"), [(32, 1), (1, 4)])
def test_waiting_branches_share_a_check_and_land_in_order(repo, tmp_path, batch, checks):
    assert train(repo, tmp_path, [{name: "1"} for name in "abcd"], batch=batch)[1] == checks
    assert repo.subjects() == ["start", "b0", "b1", "b2", "b3", "b4"]
    assert set(repo.merge("status")["recent_merges"][0]["seconds"]) == {
        "wait",
        "fetch",
        "rebase",
        "check",
        "push",
    }


def test_a_bad_branch_and_a_conflict_drop_only_themselves(repo, tmp_path):
    branches = [{"README": "a"}, {"bad": "my own log"}, {"README": "c"}, {"d": "1"}, {"e": "1"}]
    outcomes, _ = train(repo, tmp_path, branches)
    assert [each["status"] for each in outcomes] == [
        "merged",
        "check_failed",
        "conflict",
        "merged",
        "merged",
    ]
    assert outcomes[1]["tail"] == "my own log"
    assert all(
        "bad" not in repo.origin.git("ls-tree", "--name-only", tip).split()
        for tip in repo.origin.git("reflog", "--format=%H", "main").split()
    )


def test_a_conflict_with_a_branch_that_is_refused_does_not_count(repo, tmp_path):
    outcomes, _ = train(repo, tmp_path, [{"README": "a", "bad": "x"}, {"README": "b"}])
    assert [each["status"] for each in outcomes] == ["check_failed", "merged"]


def test_a_failure_that_passes_the_second_time_is_a_flake(repo, tmp_path):
    repo.configured(check=f"! mkdir {tmp_path}/once")
    assert repo.branch("work", {"a": "1"}).merge()["flaky"] and "flake" in repo.events()


def test_a_red_target_blames_nobody_and_can_be_mended(repo):
    repo.publish({"bad": "old"}).aq("add", "one")
    place = repo.claim().write({"a": "1"})
    assert place.aq("done", code=6)["target_red"] and repo.task(1)["attempts"] == 0
    repo.branch("mend", {"bad": ""}).merge()
    place.aq("done")


def test_a_request_outlives_its_caller_and_the_merge_worker(repo, tmp_path):
    gate = Gate(tmp_path)
    place = repo.configured(check=gate.command).branch("work", {"a": "1"})
    caller = place.start("agent-merge")
    gate.wait()
    caller.kill()
    finish(caller, -9)
    psutil.Process(gate.visitors()[0]).parent().kill()
    again = place.start("agent-merge")
    gate.wait(2)
    assert not is_alive(gate.visitors()[0])
    gate.open()
    finish(again)
    until(lambda: not detached_processes.MERGE_WORKER.is_running(repo.project))
    assert repo.subjects() == ["start", "work"]


def test_a_waiting_branch_can_be_withdrawn(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check=gate.command).branch("work", {"a": "1"}).merge("--wait", 0, code=4)
    assert repo.merge("cancel", "work")["status"] == "cancelled"
    gate.open()
    until(lambda: not detached_processes.MERGE_WORKER.is_running(repo.project))
    assert repo.subjects() == ["start"]


def test_batches_shrink_as_failures_rise_and_grow_back():
    sizes = [
        batch_size([True] * failures + [False] * (40 - failures), 32) for failures in (0, 2, 12, 40)
    ]
    assert sizes[0] == 32 and sizes == sorted(sizes, reverse=True) and sizes[-1] == 1


def test_a_merge_worker_killed_after_its_push_lands_nothing_twice(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan("- [ ] one\n")
    script(repo.origin.path / "hooks/post-receive", gate.command)
    worker = repo.claim().write({"README": "first\n"})
    caller = worker.start("agent-queue", "done", env={"DOOMED": str(tmp_path)})
    gate.wait()
    signal_all({"DOOMED": str(tmp_path)})
    finish(caller, None)
    gate.open()
    pushed = repo.origin.git("rev-parse", "main")
    repo.clone(tmp_path / "other").publish({"README": "second\n"})
    assert worker.aq("done")["commit"] == pushed and repo.landed("README") == "second"


def test_a_target_wound_back_during_the_check_stays_so(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.publish({"secret": "a key"})
    merging = repo.branch("work", {"a": "1"})
    merging.git("rebase", "-q", "--onto", "main~", "main")
    caller = merging.start("agent-merge", "--check", gate.command)
    gate.wait()
    repo.origin.git("update-ref", "refs/heads/main", "main~")
    gate.open()
    finish(caller)
    assert repo.subjects() == ["start", "work"]
