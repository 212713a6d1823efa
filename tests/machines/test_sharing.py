"""Two machines on one queue."""

import signal
from collections import Counter
from pathlib import Path

import pytest
from support.world import Gate, Place, boxes, finish, script, signal_all, until

from agent_queue.system.locks import locked


def strike(machine, number=signal.SIGKILL):
    signal_all({"AGENT_QUEUE_HOME": machine.environment["AGENT_QUEUE_HOME"]}, number)


def work_refs(machine):
    return machine.origin.git("for-each-ref", "--format=%(refname)", "refs/agent-queue").split()


def pushed_files(machine):
    return {
        name
        for ref in work_refs(machine)
        for name in machine.origin.git("ls-tree", "--name-only", ref).split()
    }


def test_requests_from_both_join_one_train(team, tmp_path):
    gate = Gate(tmp_path)
    ant, bee = team(boxes(2), check=f"{gate.command}; ! grep . bad*")
    bee.git("remote", "rename", "origin", "upstream")
    callers = [ant.branch("same-name", {"a": "ant"}).start("agent-merge")]
    gate.wait()
    worker = bee.claim(agent="b1").write({"task": "done"})
    assert ant.aq("status")["agents"]["b1"][0]["host"] == "bee"
    callers += [
        bee.branch("same-name", {"b": "bee"}).start("agent-merge"),
        worker.start("agent-queue", "done"),
    ]
    until(lambda: len(ant.merge("status")["waiting"]) == 2)
    refused = bee.branch("broken", {"bad": "a bug"}).start("agent-merge")
    until(lambda: len(ant.merge("status")["waiting"]) == 3)
    gate.open()
    assert [finish(caller)["status"] for caller in callers] == ["merged"] * 3
    assert finish(refused, 6).json.items() >= {"tail": "a bug", "log_host": "ant"}.items()
    assert (bee.read("a"), bee.read("tasks.md")) == ("ant", "- [x] task 1\n- [ ] task 2\n")
    assert bee.git("status", "--porcelain") == ""
    assert bee.git("branch", "--list", "agent-queue/*") == ""
    # The ref of a check that went to bee is deleted as the train ends, after its last answer.
    until(lambda: work_refs(ant) == [])


def test_a_dead_machines_task_goes_on_from_the_work_that_it_pushed(team):
    ant, bee = team(boxes(1), lease=3)
    ant.start("agent-queue", "run", *ant.agent("echo half > part1; sleep 600"))
    until(lambda: "part1" in pushed_files(ant))
    strike(ant)
    assert bee.aq("complete", 1, code=1)["error"] == "not_landed"
    bee.run("cp part1 part2")
    assert (bee.landed("part2"), bee.task(1)["attempts"]) == ("half", 0)
    until(lambda: work_refs(bee) == [])


@pytest.mark.parametrize(
    ("command", "hook", "found"),
    [
        ("heartbeat", "pre-receive", "first"),
        ("heartbeat", "post-receive", "second"),
        ("done", "post-receive", "second"),
    ],
)
def test_a_machine_that_dies_during_a_push_leaves_the_last_work_that_arrived(
    team, tmp_path, command, hook, found
):
    gate = Gate(tmp_path)
    ant, bee = team(boxes(1))
    worker = ant.claim().write({"part": "first"})
    worker.aq("heartbeat", 1)
    gating = script(ant.origin.path / "hooks" / hook, gate.command)
    worker.write({"part": "second"}).start("agent-queue", command, 1)
    gate.wait()
    strike(ant)
    gating.unlink()
    bee.aq("release", 1, "--token", worker.task["token"])
    bee.claim(agent="b1").aq("done")
    assert bee.landed("part") == found
    until(lambda: work_refs(bee) == [])


def test_work_that_was_discarded_after_a_broken_off_push_does_not_come_back(team, tmp_path):
    gate = Gate(tmp_path)
    ant, bee = team(boxes(1))
    worker = ant.claim()
    gating = script(ant.origin.path / "hooks" / "post-receive", gate.command)
    worker.write({"mistake": "x"}).start("agent-queue", "heartbeat", 1)
    gate.wait()
    strike(ant)
    gating.unlink()
    worker.write({"mistake": None}).aq("release", 1)
    bee.claim(agent="b1").write({"part": "x"}).aq("done")
    assert (bee.landed("mistake"), bee.landed("part")) == (None, "x")


def test_work_follows_a_task_from_machine_to_machine_and_back(team):
    ant, bee = team(boxes(1))
    ant.claim().write({"first": "1"}).aq("release", 1)
    bee.claim().write({"second": "2"}).aq("release", 1)
    ant.claim().aq("done")
    assert (ant.landed("first"), ant.landed("second")) == ("1", "2")
    until(lambda: work_refs(ant) == [])


def test_editing_keeps_a_claim_that_other_machines_cannot_see(team):
    ant, bee = team(boxes(1), lease=6)
    worker = ant.claim()

    def is_renewed_and_pushed():
        worker.write({"file": "busy"})
        (work,) = bee.aq("status")["agents"]["a1"]
        return work["seconds"] + work["lease_left"] > 7 and "file" in pushed_files(ant)

    until(is_renewed_and_pushed)


def test_a_frozen_holder_loses_the_merge_lock_and_then_publishes_nothing(team, tmp_path):
    gate = Gate(tmp_path)
    ant, bee = team(
        boxes(1), lease=5, check=f"[ $AGENT_QUEUE_HOST = bee ] || {{ {gate.command}; }}"
    )
    frozen = ant.branch("first", {"a": "1"}).start("agent-merge")
    gate.wait()
    strike(ant, signal.SIGSTOP)
    bee.branch("second", {"b": "2"}).merge()
    gate.open()
    strike(ant, signal.SIGCONT)
    assert finish(frozen)["status"] == "merged"
    assert bee.subjects()[2:] == ["first", "second"]


def test_a_copy_of_the_list_that_is_behind_undoes_nothing(team):
    ant, bee = team(
        "- [ ] Keep this\n- [ ] Reword this -- old\n- [ ] Drop this\n- [ ] Finish this\n"
    )
    ant.write(
        {
            "tasks.md": "- [ ] Keep this\n- [ ] Reword this -- new\n- [ ] Finish this\n- [ ] Added by ant\n"
        }
    )
    ant.aq("add-file", "tasks.md")

    def state():
        return [
            (task["title"], task["description"], task["status"])
            for task in bee.aq("list", "--json").json
        ]

    before = state()
    assert bee.aq("add-file", "tasks.md").json == [] and state() == before
    bee.write(
        {
            "tasks.md": "- [ ] Reword this -- old\n- [ ] Drop this\n- [x] Finish this\n- [ ] Something from bee\n"
        }
    )
    for machine in (bee, ant, bee):
        machine.call("agent-orchestrate", "--once")
    assert state() == [
        ("Keep this", "", "cancelled"),
        ("Reword this", "new", "pending"),
        ("Drop this", "", "cancelled"),
        ("Finish this", "", "completed"),
        ("Added by ant", "", "pending"),
        ("Something from bee", "", "pending"),
    ]


def test_a_newer_list_counts_on_a_machine_that_has_never_synced(team):
    _, bee = team("- [ ] Keep this\n- [ ] Drop this\n")
    bee.publish({"tasks.md": "- [ ] Keep this\n- [ ] An unrelated one\n"}).aq(
        "add-file", "tasks.md"
    )
    assert bee.statuses() == ["pending", "cancelled", "pending"]


def test_a_list_that_only_one_machine_has_is_ticked_there(team):
    ant, bee = team("")
    ant.write({"private.md": boxes(1)}).aq("add-file", "private.md")
    assert "private.md" not in bee.run("touch file").err
    bee.aq("doctor")
    ant.aq("status")
    assert ant.read("private.md") == "- [x] task 1\n"


def test_one_machines_fault_stops_only_that_machine(team, tmp_path):
    (ant, bee), gate = team(boxes(2)), Gate(tmp_path)
    healthy = bee.start(
        "agent-queue", "run", "-j", 1, *bee.agent(f"{gate.command}; echo 1 > file$ID")
    )
    gate.wait()
    broken = script(tmp_path / "broken", "")
    broken.write_text("#!/no/such/interpreter\n")
    assert "cannot be started" in ant.aq("run", "--command", broken, code=1)["stopped"]
    gate.open()
    finish(healthy)
    assert bee.statuses() == ["completed"] * 2


def test_a_pre_push_hook_sees_work_before_it_leaves_the_machine(team):
    ant, _ = team(boxes(1))
    script(
        ant.path / ".git/hooks/pre-push",
        "! grep -s . secret || { git stash -qu; git checkout -q HEAD~; exit 1; }",
    )
    worker = ant.claim().write({"secret": "a key"})
    assert "this machine only" in worker.aq("heartbeat", 1).err and worker.read("secret") == "a key"
    assert worker.aq("done", code=1)["error"] == "commit_refused"
    assert work_refs(ant) == []


def test_work_that_only_another_machine_can_see_is_not_completed(team):
    ant, bee = team(boxes(1))
    ant.claim().write({"a": "1"})
    assert [bee.aq(command, 1, code=1)["error"] for command in ("done", "complete")] == [
        "not_landed"
    ] * 2


def test_a_machine_that_cannot_run_the_check_leaves_the_request_to_others(team):
    ant, bee = team(boxes(1), check="[ $AGENT_QUEUE_HOST = ant ]")
    worker = ant.claim().write({"a": "1"})
    with locked(Path(ant.environment["AGENT_QUEUE_HOME"], "ant/merge-worker.lock")):
        worker.aq("done", "--wait", 0, code=4)
        bee.aq("status")
        assert not Path(bee.environment["AGENT_QUEUE_HOME"], "bee/merge-worker.log").exists()
        bee.aq("claim", "--agent", "b", code=4)
        until(lambda: '"passed_on"' in bee.aq("export").out)
    worker.aq("done")
    assert bee.task(1)["attempts"] == 0


def test_similar_boxes_of_two_machines_are_two_tasks(team):
    ant, bee = team(boxes(1))
    for machine, title in ((ant, "Add tests for the parser"), (bee, "Add docs for the server")):
        machine.write({"tasks.md": f"{boxes(1)}- [ ] {title}\n"}).aq("add-file", "tasks.md")
    assert bee.statuses() == ["pending"] * 3


def test_pulling_an_outdated_list_undoes_nothing(team):
    ant, bee = team(boxes(1))
    bee.aq("add-file", "tasks.md")
    ant.publish({"tasks.md": f"{boxes(1)}- [ ] Drop the table\n- [ ] Bump -- to 2\n"}).aq(
        "add-file", "tasks.md"
    )
    ant.write({"tasks.md": f"{boxes(1)}- [ ] Bump -- to 3\n"}).aq("add-file", "tasks.md")
    bee.git("pull", "-q")
    assert "another clone" in bee.aq("add-file", "tasks.md").err
    assert (bee.statuses(), bee.task(3)["description"]) == (
        ["pending", "cancelled", "pending"],
        "to 3",
    )


def test_a_shallow_clone_joins_and_queues_what_is_new(team, tmp_path):
    ant, bee = team(boxes(1))
    ant.publish({"tasks.md": boxes(2)}).git(
        "clone", "-q", "--depth=1", f"file://{ant.origin.path}", tmp_path / "thin"
    )
    assert [
        task["id"]
        for task in Place(tmp_path / "thin", **bee.environment).aq("add-file", "tasks.md").json
    ] == [2]


def test_work_and_ticks_survive_the_move_to_a_database(team, tmp_path):
    ant, bee = team("")
    ant.write({"private.md": boxes(1)})
    ant.environment["AGENT_QUEUE_STORE"], database = "local", ant.environment["AGENT_QUEUE_STORE"]
    ant.aq("add-file", "private.md")
    ant.claim().write({"half": "1"}).aq("release", 1)
    ant.write({"export": ant.aq("export").out}).environment["AGENT_QUEUE_STORE"] = database
    ant.aq("import", "export")
    bee.run("cp half whole")
    ant.aq("status")
    assert (ant.landed("whole"), ant.read("private.md")) == ("1", "- [x] task 1\n")


def test_three_runners_land_200_tasks_once_through_a_kill_a_freeze_and_a_restart(team, postgres):
    ant, bee, cat = team(boxes(200), ("ant", "bee", "cat"), lease=6)
    agent = ant.agent("echo $ID > file$ID")
    with open(ant.path.with_name("progress"), "w") as log:
        runs = [
            machine.start("agent-queue", "run", *agent, stderr=log) for machine in (ant, bee, cat)
        ]

    def status():
        return cat.aq("status").json

    def is_working(host):
        return any(work["host"] == host for works in status()["agents"].values() for work in works)

    until(lambda: status()["counts"]["completed"] >= 15 and is_working("ant"), 200)
    strike(ant)
    until(lambda: status()["counts"]["completed"] >= 40 and is_working("bee"), 200)
    strike(bee, signal.SIGSTOP)
    until(lambda: not is_working("bee"), 200)
    strike(bee, signal.SIGCONT)
    until(lambda: is_working("bee") or runs[1].poll() is not None, 200)
    postgres.crash()
    postgres.start()
    until(lambda: all(run.poll() is not None for run in runs), 400)
    assert [finish(run)["ok"] for run in runs[1:]] == [True, True]

    assert Counter(cat.subjects()[2:]) == {f"task {number}": 1 for number in range(1, 201)}
    assert cat.statuses() == ["completed"] * 200 and cat.events().count("completed") == 200
    assert cat.landed("tasks.md").count("[x]") == 200
    until(lambda: work_refs(cat) == [])


def test_a_machine_that_waits_takes_checks_and_its_word_alone_blames_nobody(team, tmp_path):
    gate, hosts = Gate(tmp_path), tmp_path / "hosts"
    check = f"{gate.command}; echo $AGENT_QUEUE_HOST $(ls bad*) >> {hosts}; ! grep . bad*"
    ant, bee = team(boxes(1), check=check, parallel_checks=2)
    callers = [ant.branch("first", {"bad1": "a bug"}).start("agent-merge")]
    gate.wait()
    for number in range(6):
        callers.append(
            bee.branch(f"b{number}", {"bad2" if number == 3 else f"file{number}": "x"}).start(
                "agent-merge"
            )
        )
    until(lambda: len(ant.merge("status")["batch"]) == 7)
    gate.open()
    found = [finish(caller, None)["status"] for caller in callers]
    assert found == ["check_failed", *["merged"] * 3, "check_failed", *["merged"] * 2]
    checks = hosts.read_text().splitlines()
    assert any(line.startswith("bee") for line in checks) and checks.count("ant bad2") >= 2
    until(lambda: work_refs(ant) == [])
