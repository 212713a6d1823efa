"""The train with several checks at once."""

import psutil
import pytest
from support.world import Gate, boxes, is_alive, until

from agent_queue.service.processes import detached_processes

SOUND = "! grep . bad*"


def hand_in(repo, branches):
    places = [repo.branch(f"b{number}", each) for number, each in enumerate(branches)]
    with repo.project.store.merge_lock():
        for place in places:
            place.merge("--wait", 0, code=4)
    return places


def outcomes(places):
    return [place.merge(code=None)["status"] for place in places]


def side_by_side(bad, count=8):
    return [
        {f"bad{number}" if number in bad else f"file{number}": str(number)}
        for number in range(count)
    ]


def test_while_all_is_green_a_batch_has_one_check(repo, tmp_path):
    repo.configured(check=f"echo >> {tmp_path}/checks", parallel_checks=8)
    assert outcomes(hand_in(repo, side_by_side(()))) == ["merged"] * 8
    assert len((tmp_path / "checks").read_text()) == 1


def test_checks_have_their_own_worktrees_and_ports_and_only_checked_commits_land(repo, tmp_path):
    gate, seen = Gate(tmp_path), tmp_path / "seen"
    after_the_first = f"mkdir {tmp_path}/first 2>&- || {{ echo $PWD $AGENT_QUEUE_PORT >> {seen}; {gate.command}; }}"
    check = f"{after_the_first}; {SOUND} && git rev-parse HEAD >> {tmp_path}/passed"
    places = hand_in(repo.configured(check=check, parallel_checks=4), side_by_side({2, 5}))
    gate.wait(4)
    folders, ports = zip(*(line.split() for line in seen.read_text().splitlines()), strict=True)
    assert len(set(folders)) == len(set(ports)) == 4
    gate.open()
    assert outcomes(places) == [
        "check_failed" if number in (2, 5) else "merged" for number in range(8)
    ]
    assert places[5].merge(code=6)["tail"] == "5"
    tips = repo.origin.git("reflog", "--format=%H", "main").split()
    assert tips and set(tips) <= set((tmp_path / "passed").read_text().split())


def test_good_branches_land_while_a_bad_one_is_judged_and_what_is_moot_is_ended(repo, tmp_path):
    gate = Gate(tmp_path)
    check = f"if [ -e bad0 ]; then mkdir {tmp_path}/first && exit 1; {gate.command}; fi"
    bad, *good = hand_in(repo.configured(check=check, parallel_checks=4), side_by_side({0}, 4))
    assert outcomes(good) == ["merged"] * 3
    until(lambda: any(map(is_alive, gate.visitors())))
    bad.merge("cancel", "b0")
    until(lambda: not any(map(is_alive, gate.visitors())))
    assert repo.landed("bad0") is None


def test_a_conflict_counts_only_with_what_lands(repo):
    repo.configured(parallel_checks=4)
    places = hand_in(repo, [{"README": "a", "bad": "x"}, {"README": "b"}, {"c": "1"}, {"c": "2"}])
    found = outcomes(places)
    assert found[0] in ("check_failed", "conflict") and found[1] == "merged"
    assert sorted(found[2:]) == ["conflict", "merged"]


def test_a_red_target_blames_nobody(repo):
    repo.publish({"bad": "old"}).configured(parallel_checks=4)
    assert all(place.merge(code=6)["target_red"] for place in hand_in(repo, side_by_side((), 3)))


def test_a_target_that_is_mended_meanwhile_refuses_nobody(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.publish({"bad": "old"}).configured(check=f"{gate.command}; {SOUND}", parallel_checks=4)
    places = hand_in(repo, side_by_side((), 3))
    gate.wait()
    repo.clone(tmp_path / "other").publish({"bad": ""})
    gate.open()
    assert outcomes(places) == ["merged"] * 3


def test_a_branch_that_hangs_holds_up_none_beside_it(repo, tmp_path):
    first, hang = Gate(tmp_path, "first"), Gate(tmp_path, "hang")
    repo.configured(
        check=f"{first.command}; if [ -e hangs ]; then {hang.command}; fi", parallel_checks=4
    )
    places = [repo.branch(name, {name: "1"}) for name in ("opener", "a", "hangs", "b")]
    places[0].merge("--wait", 0, code=4)
    first.wait()
    for place in places[1:]:
        place.merge("--wait", 0, code=4)
    first.open()
    assert outcomes([places[1], places[3]]) == ["merged"] * 2 and repo.landed("hangs") is None
    hang.open()
    assert outcomes([places[2]]) == ["merged"]


@pytest.mark.parametrize("checks", [1, 4])
@pytest.mark.parametrize("together", [False, True])
def test_a_branch_that_landed_inside_one_built_on_it_does_not_land_again(repo, checks, together):
    repo.configured(parallel_checks=checks).publish({"NEWS": "- first\n"})
    lower = repo.branch("lower", {"NEWS": "- first\n- lower\n", "draft": "1"})
    upper = repo.branch("upper", {"other": "1"})
    upper.git("reset", "--hard", "lower")
    upper.git("rm", "draft")
    upper.commit({"NEWS": "- first\n- lower\n- upper\n"})
    repo.publish({"NEWS": "- first\n- theirs\n"})
    with repo.project.store.merge_lock():
        for place in (upper, lower) if together else ():
            place.merge("--wait", 0, code=4)
    assert outcomes([upper, lower]) == ["merged"] * 2
    assert (repo.landed("NEWS"), repo.landed("draft")) == (
        "- first\n- theirs\n- lower\n- upper",
        None,
    )


def test_a_push_from_elsewhere_is_checked_with_them(repo, tmp_path):
    gate = Gate(tmp_path)
    check = f"{gate.command}; git rev-parse HEAD >> {tmp_path}/passed"
    places = hand_in(repo.configured(check=check, parallel_checks=4), side_by_side((), 2))
    gate.wait()
    repo.clone(tmp_path / "other").publish({"theirs": "1"})
    gate.open()
    assert outcomes(places) == ["merged"] * 2 and repo.landed("theirs")
    assert repo.origin.git("rev-parse", "main") in (tmp_path / "passed").read_text()


def test_a_killed_merge_worker_leaves_no_check_running(repo, tmp_path):
    gate = Gate(tmp_path)
    check = f"mkdir {tmp_path}/first || {{ {gate.command}; }}; {SOUND}"
    places = hand_in(repo.configured(check=check, parallel_checks=3), side_by_side({1}, 5))
    gate.wait(3)
    orphans = gate.visitors()
    psutil.Process(orphans[0]).parent().kill()
    until(lambda: not detached_processes.MERGE_WORKER.is_running(repo.project))
    places[0].merge("--wait", 0, code=4)
    until(lambda: not any(map(is_alive, orphans)))
    gate.open()
    assert outcomes(places) == ["merged", "check_failed", "merged", "merged", "merged"]


@pytest.mark.parametrize("checks", [1, 4])
def test_tasks_that_take_the_same_number_all_land_and_spend_no_attempt(repo, tmp_path, checks):
    gate = Gate(tmp_path)
    repo.configured(
        check="[ $(cat number-* | wc -l) = $(cat number-* | sort -u | wc -l) ]",
        parallel_checks=checks,
        max_attempts=1,
    )
    repo.publish({"number-0": "0\n"}).plan(boxes(4))
    together = (
        f"echo >> {gate.arrived}; until [ $(wc -l < {gate.arrived}) -ge 4 ]; do sleep 0.1; done"
    )
    repo.run(
        f"rm -f number-$ID; count=$(ls number-* | wc -l); echo $count > number-$ID; {together}",
        "-j",
        4,
    )
    assert sorted(repo.landed(f"number-{task}") for task in range(1, 5)) == ["1", "2", "3", "4"]


def test_auto_sorts_side_by_side_but_lands_only_what_passed_by_itself(repo, tmp_path):
    """The check builds to one fixed place, so copies of it test each other's build."""
    build = tmp_path / "build"
    check = f"echo $PWD >> {tmp_path}/places; cat bad* > {build}.$$; mv {build}.$$ {build}; sleep 2; ! grep . {build}"
    found = outcomes(hand_in(repo.configured(check=check), side_by_side({1, 6})))
    assert found == ["check_failed" if number in (1, 6) else "merged" for number in range(8)]
    assert len(set((tmp_path / "places").read_text().split())) > 1
    tips = repo.origin.git("reflog", "--format=%H", "main").split()
    assert not any("bad" in repo.origin.git("ls-tree", "--name-only", tip) for tip in tips)


def test_merge_commits_share_the_train_and_its_width(repo):
    repo.configured(parallel_checks=3)
    places = [repo.branch(f"b{number}", each) for number, each in enumerate(side_by_side({2}, 5))]
    with repo.project.store.merge_lock():
        for place in places:
            place.merge("--no-rebase", "--wait", 0, code=4)
    found = [place.merge("--no-rebase", code=None)["status"] for place in places]
    assert found == ["merged", "merged", "check_failed", "merged", "merged"]
    assert sum(subject.startswith("Merge branch") for subject in repo.subjects()) == 4
