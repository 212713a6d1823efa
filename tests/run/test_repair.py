import signal

import pytest
from support.queues import claim, queue_of
from support.world import Gate, boxes, finish, is_alive, script, until

from agent_queue.core.model.status import Failure
from agent_queue.core.scheduling import ranking


@pytest.mark.parametrize(
    ("agent", "event"),
    [
        ("true", "no_change"),
        ("echo '- [x] task 1' > tasks.md", "no_change"),
        ("printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' > README", "conflict_markers"),
        ("git switch -qc elsewhere; touch a", "git_misused"),
        (
            "touch a; git add a; git commit -qm a; git rebase -q -x false HEAD~ || true",
            "git_misused",
        ),
    ],
)
def test_what_is_not_finished_work_does_not_land(repo, agent, event):
    repo.configured(max_attempts=1).plan(boxes(1))
    assert repo.run(agent, code=1)["failed"][0]["id"] == 1
    assert event in repo.events(1) and len(repo.subjects()) == 2
    assert bool(repo.git("for-each-ref", "refs/agent-queue/rescue")) == (event == "git_misused")


def test_no_change_completes_without_a_commit(repo):
    repo.plan(boxes(1))
    assert repo.run("echo NO CHANGE: it was there")["no_change"][0]["id"] == 1
    assert (repo.read("tasks.md"), len(repo.subjects())) == ("- [x] task 1\n", 2)


def test_after_a_crash_and_a_failed_check_the_next_attempt_has_the_work_and_the_reason(repo):
    repo.plan(boxes(1))
    repo.run(
        "echo $TRY >> tries; case $TRY in 1) exit 9;; 2) echo off by one > bad;; 3) rm bad; cat > brief;; esac"
    )
    assert repo.landed("tries") == "1\n2\n3" and "off by one" in repo.landed("brief")


def test_after_a_conflict_the_work_is_on_the_new_target_with_markers(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(2))
    agent = f"if [ $TRY = 1 ]; then {gate.command}; echo $ID > README; else cat > brief;"
    agent += " grep -v '^[<=>]' README > both;"
    running = repo.start("agent-queue", "run", *repo.agent(f"{agent} mv both README; fi"))
    gate.wait(2)
    gate.open()
    finish(running)
    assert sorted(repo.landed("README").split()) == [
        "1",
        "2",
    ] and "newer work in README" in repo.landed("brief")


def test_a_hopeless_task_fails_with_its_work_kept_and_the_rest_go_on(repo):
    repo.plan("- [ ] one (id: a)\n- [ ] two (after: a)\n- [ ] three\n")
    repo.aq("breaker", "configure", "command", "--threshold", 2)
    report = repo.run("echo $TRY > work$ID; [ $ID != 1 ]", code=1).json
    assert [[each["id"] for each in report[key]] for key in ("failed", "left", "landed")] == [
        [1],
        [2],
        [3],
    ]
    assert repo.git("show", f"{report['failed'][0]['branch']}:work1") == "3"
    assert "breaker_opened" not in repo.events()
    repo.aq("retry", 1)
    repo.run("touch mended$ID")
    assert repo.landed("work1") == "3"


def test_a_silent_agent_is_timed_out_with_all_its_processes(repo, tmp_path):
    gate = Gate(tmp_path)
    sleeper = script(tmp_path / "sleeper", f"trap '' TERM; {gate.command}")
    escape = (
        f"python3 -c \"import subprocess; subprocess.Popen('{sleeper}', start_new_session=True)\""
    )
    repo.plan(boxes(1))
    repo.run(
        f"echo $TRY >> tries; if [ $TRY = 1 ]; then {escape}; {gate.command}; fi", "--timeout", 10
    )
    assert len(gate.visitors()) == 2 and not any(map(is_alive, gate.visitors()))
    assert "timed_out" in repo.events(1) and repo.landed("tries") == "1\n2"


def test_the_first_interrupt_stops_new_work_and_the_second_saves_and_ends(repo, tmp_path):
    gates = [Gate(tmp_path, name) for name in "ab"]
    repo.plan(boxes(3))
    agent = (
        f"echo half > work$ID; if [ $ID = 1 ]; then {gates[0].command}; else {gates[1].command}; fi"
    )
    running = repo.start("agent-queue", "run", "-j", 2, *repo.agent(agent))
    for gate in gates:
        gate.wait()
    running.send_signal(signal.SIGINT)
    until(lambda: "No new work" in running.stderr.readline())
    gates[0].open()
    until(lambda: repo.task(1)["status"] == "completed")
    running.send_signal(signal.SIGINT)
    finish(running, 130)
    assert repo.statuses() == ["completed", "pending", "pending"] and not is_alive(
        gates[1].visitors()[0]
    )
    assert (repo.git("show", f"{repo.task(2)['branch']}:work2"), repo.task(2)["attempts"]) == (
        "half",
        0,
    )


def test_after_a_kill_the_next_run_ends_the_orphans_and_resumes(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(2))
    running = repo.start("agent-queue", "run", *repo.agent(f"echo half > work$ID; {gate.command}"))
    gate.wait(2)
    running.kill()
    finish(running, -9)
    repo.run("echo whole >> work$ID", "-j", 1)
    assert not any(map(is_alive, gate.visitors()))
    assert repo.landed("work1") == repo.landed("work2") == "half\nwhole"


def test_a_cancelled_task_is_ended_and_its_work_kept(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    running = repo.start("agent-queue", "run", *repo.agent(f"echo half > work; {gate.command}"))
    gate.wait()
    branch = repo.aq("cancel", 1)["branch"]
    finish(running)
    assert (repo.git("show", f"{branch}:work"), repo.landed("work")) == ("half", None)


def test_a_red_target_costs_no_attempt_and_no_second_agent(repo, tmp_path):
    repo.publish({"bad": "broken before"}).plan(boxes(1))
    agent = f"echo $ID >> {tmp_path}/runs; if [ $ID = 1 ]; then touch a; else rm bad; fi"
    assert "fails on main itself" in repo.run(agent, code=1)["left"][0]["why"]
    repo.aq("add", "mend main")
    repo.run(agent)
    assert ((tmp_path / "runs").read_text(), repo.task(1)["attempts"]) == ("1\n2\n", 0)


def test_a_refused_push_stops_the_run_and_blames_nobody(repo):
    repo.plan(boxes(1))
    script(repo.origin.path / "hooks/pre-receive", "echo protected; exit 1")
    assert "protected" in repo.run("touch a", code=1)["message"]
    assert (repo.task(1)["status"], repo.task(1)["attempts"]) == ("pending", 0)


def test_a_check_that_needs_an_ignored_file_says_how_to_get_it(repo):
    repo.publish({".gitignore": ".env\n"}).write({".env": "KEY=1"}).configured(
        check="cat .env"
    ).plan(boxes(2))
    agent = 'echo "$AGENT_QUEUE_TASK_TITLE" > file$ID'
    assert "lack .env" in repo.run(agent, code=1)["left"][0]["hint"]
    assert ".worktreeinclude" in repo.aq("doctor", code=1)["problems"][0]["fix"]
    repo.aq("edit", 2, "--title", "something else")
    repo.write({".worktreeinclude": ".env\n"}).run(agent)
    assert (repo.landed("file1"), repo.landed("file2"), repo.landed(".env")) == (
        "task 1",
        "something else",
        None,
    )
    repo.aq("doctor")


def test_what_setup_leaves_is_work_only_once_the_agent_has_edited_it(repo):
    setup = "echo default | cat > config; echo cache > cache; echo regenerated >> README; echo 1 >> lock"
    repo.publish({"lock": "0\n"}).configured(setup=setup, max_attempts=2).plan(boxes(2))
    agent = (
        "[ $ID$TRY != 11 ] || { echo real > config; echo 2 >> lock; exit 1; }; touch cache README"
    )
    assert repo.run(agent, code=1)["failed"][0]["why"] == "the agent changed nothing"
    assert [repo.landed(name) for name in ("config", "lock", "cache", "README")] == [
        "real",
        "0\n1\n2",
        None,
        "start",
    ]


def test_a_task_that_has_conflicted_waits_for_whoever_has_that_file():
    queue = queue_of({"files": ["a.py"]}, {})
    claim(queue)
    queue.change(2, failure=Failure("conflict", files=("a.py",)))
    assert ranking.survey(queue, ()).blocked == {2: ("a.py", 1)}


def test_a_run_goes_no_more_than_a_batch_ahead_of_the_train(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check=gate.command, batch=2).plan(boxes(8))
    agent = repo.agent(f"{gate.wait_command}; touch file$ID")
    running = repo.start("agent-queue", "run", "-j", 1, *agent)

    def in_the_train_and_waiting():
        status = repo.merge("status").json
        return len(status["batch"]), len(status["waiting"])

    # While the proof of the bare target is held, the train takes in two batches and checks none.
    gate.wait()
    until(lambda: in_the_train_and_waiting() == (4, 2))
    repo.write({"tasks.md": boxes(9)})
    until(lambda: len(repo.statuses()) == 9)  # so it has had another round
    assert "in-progress" not in repo.statuses() and in_the_train_and_waiting() == (4, 2)
    gate.open()
    assert len(finish(running)["landed"]) == 9
