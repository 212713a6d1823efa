"""One failure stays one failure, and whatever has stopped is named with its remedy."""

import json
import os
import signal

import pytest
from support.world import Gate, boxes, finish, is_alive, linux_only, namespaces, script, until

from agent_queue.git.command import Result
from agent_queue.service.processes import detached_processes

ODD_NAME = "$(printf 'caf\\351')"


def test_a_file_that_git_will_not_add_fails_only_its_task(repo):
    repo.configured(max_attempts=2).plan(boxes(2))
    repo.git("config", "core.autocrlf", "input")
    repo.git("config", "core.safecrlf", "true")
    report = repo.run(
        "if [ $ID = 1 ]; then printf 'a\\r\\n' > run.bat; else touch b; fi", "-j", 1, code=1
    ).json
    assert "run.bat" in report["failed"][0]["why"] and [
        each["id"] for each in report["landed"]
    ] == [2]
    assert repo.git("show", f"{report['failed'][0]['branch']}:run.bat") == "a"


def test_a_slot_that_cannot_be_saved_is_set_aside(repo):
    repo.configured(max_attempts=1).plan(boxes(2))
    repo.git("config", "filter.broken.clean", "false")
    repo.git("config", "filter.broken.required", "true")
    odd = "echo 'work filter=broken' > .gitattributes; echo precious > work"
    assert (
        len(repo.run(f"if [ $ID = 1 ]; then {odd}; else touch b; fi", "-j", 1, code=1)["landed"])
        == 1
    )
    (kept,) = repo.project.worktrees.folder.glob("kept-*")
    assert (kept / "work").read_text() == "precious\n" and str(kept) in repo.aq("status").out


def test_an_agent_that_destroys_its_worktree_stops_no_other_task(repo):
    repo.plan(boxes(2))
    repo.run("if [ $ID = 1 ]; then rm .git; else touch b; fi", "-j", 1, code=1)
    assert repo.statuses()[1] == "completed"


@linux_only("file names that are not UTF-8")
def test_names_that_are_not_utf8(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(setup=f"touch made-{ODD_NAME}").plan(boxes(2))
    agent = f"if [ $TRY = 1 ]; then {gate.command}; fi; echo $ID > {ODD_NAME}"
    agent += f"; [ $TRY != 3 ] || printf '1\\n2\\n' > {ODD_NAME}"
    running = repo.start("agent-queue", "run", *repo.agent(agent))
    gate.wait(2)
    gate.open()
    assert len(finish(running)["landed"]) == 2 and {"conflict", "gate_refused"} < set(repo.events())
    assert (repo.path / os.fsdecode(b"caf\xe9")).exists()


def test_a_byte_in_the_list_that_is_not_utf8(repo, tmp_path):
    repo.plan(boxes(2) + "\n" * 5)
    repo.clone(tmp_path / "mate").publish(
        {"tasks.md": (boxes(2) + "\n" * 5).encode() + b"caf\xe9\n"}
    )
    repo.write({"tasks.md": "Mine\n\n" + repo.read("tasks.md")})
    for name in "ab":
        repo.claim().write({name: "1"}).aq("done")
    text = (repo.path / "tasks.md").read_bytes()
    assert (text.count(b"[x]"), text[:4], text[-5:]) == (2, b"Mine", b"caf\xe9\n")


def test_a_hook_that_hangs_is_ended(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check_timeout=1).plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", gate.command)
    assert repo.claim().write({"a": "1"}).aq("done", code=1)["error"] == "git_timeout"
    assert not is_alive(gate.visitors()[0]) and repo.task(1)["attempts"] == 0


def test_sigterm_ends_a_run_whose_hook_hangs(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", gate.command)
    running = repo.start("agent-queue", "run", *repo.agent("echo half > work"))
    gate.wait()
    running.send_signal(signal.SIGTERM)
    finish(running, 130)
    assert (
        not is_alive(gate.visitors()[0])
        and repo.git("show", f"{repo.task(1)['branch']}:work") == "half"
    )


def test_a_hook_may_leave_something_running(repo):
    repo.plan(boxes(1))
    script(repo.path / ".git/hooks/post-commit", "sleep 600 &")
    repo.run("touch a")


def test_a_merge_worker_that_keeps_dying_is_given_up_on(repo):
    place = repo.configured(check="kill -9 $PPID").branch("work", {"a": "1"})
    assert place.merge(code=1)["error"] == "lander_failed"
    repo.configured()
    place.merge()


def test_an_unforeseen_error_in_a_round_is_logged_and_blames_nobody(repo, home, tmp_path):
    repo.plan(boxes(1))
    fault = "import sys\ndef hook(event, arguments):\n    if event == 'open' and 'check-1' in str(arguments[0]):\n"
    (tmp_path / "sitecustomize.py").write_text(
        f"{fault}        raise KeyError('odd')\nsys.addaudithook(hook)\n"
    )
    worker = repo.claim().write({"a": "1"})
    assert "errors.log" in worker.aq("done", code=1, PYTHONPATH=str(tmp_path))["hint"]
    assert repo.task(1)["attempts"] == 0
    until(lambda: not detached_processes.MERGE_WORKER.is_running(repo.project))
    worker.aq("done")
    log = (home / ".agent-queue/errors.log").read_text()
    assert (
        "Traceback" in log
        and "KeyError" in log
        and "git version" in log
        and repo.landed("a") == "1"
    )


def test_status_and_doctor_name_what_stopped_a_run(repo):
    repo.plan(boxes(1))
    script(repo.origin.path / "hooks/pre-receive", "echo protected; exit 1")
    repo.run("touch a", code=1)
    assert "--land pr" in repo.aq("status")["problems"][0]
    assert "protected" in repo.aq("doctor", code=1)["problems"][0]["problem"]


def test_a_push_that_the_server_fumbles_is_tried_again(repo, tmp_path):
    fumble = f"mkdir {tmp_path}/once || exit 0; rm -rf $GIT_QUARANTINE_PATH/??"
    script(repo.origin.path / "hooks/pre-receive", fumble)
    repo.branch("work", {"a": "1"}).merge()
    assert repo.landed("a") == "1"


def test_a_stale_lock_on_the_server_is_named(repo):
    repo.git("remote", "set-url", "origin", f"file://{repo.origin.path}")
    (repo.origin.path / "refs/heads/main.lock").touch()
    reply = repo.branch("work", {"a": "1"}).merge(code=1)
    assert reply["error"] == "remote_locked" and "main.lock" in reply["message"]


def test_an_orphan_whose_environment_cannot_be_read_is_ended(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    hidden = f"(env -i PATH=$PATH STARTED_BY_TEST=$STARTED_BY_TEST {script(tmp_path / 'orphan', gate.command)} &)"
    running = repo.start("agent-queue", "run", *repo.agent(f"{hidden}; sleep 600"))
    gate.wait()
    running.kill()
    running.wait()
    repo.run("touch a")
    assert not is_alive(gate.visitors()[0])


@pytest.mark.parametrize("what", ["repository", "queue"])
def test_a_disk_that_fills_during_the_check(repo, tmp_path, what):
    small = tmp_path / "small"
    # The links keep it full when the check's private repository is removed.
    fill = f"cp -al {small}/* {small}/.links; cat /dev/zero > {small}/filler"
    repo.configured(check=f"[ -e {tmp_path}/once ] || {{ {fill}; }}; touch {tmp_path}/once")
    repo.publish({"tasks.md": boxes(1)})
    place = (
        f"cp -r . {small}/app; cd {small}/app"
        if what == "repository"
        else f"export AGENT_QUEUE_HOME={small}/queues"
    )
    steps = f"""set -e; mkdir {small}; mount -t tmpfs -o size=3m none {small}; {place}
        agent-queue add-file tasks.md > /dev/null; agent-queue claim --agent a --worktree > /dev/null
        cd $(git worktree list | grep task-1 | sed 's/ .*//')
        touch work; agent-queue done --wait 20 || true
        rm {small}/filler; agent-queue done; cd -  > /dev/null; agent-queue doctor"""
    out = finish(repo.start(*namespaces("--mount"), "sh", "-c", steps)).out
    assert [json.loads(line).get("error") for line in out.splitlines()] == ["disk_full", None, None]
    assert repo.subjects()[-2:] == ["change", "task 1"]


def test_a_git_that_is_killed_as_a_slot_opens_sets_nothing_aside(repo, tmp_path):
    repo.plan(boxes(1))
    repo.run("touch a", "-j", 1)
    (repo.project.worktrees.folder / "slot-1/notes").write_text("precious")
    repo.write({".git/info/attributes": "notes filter=deadly\n"}).aq("add", "two")
    repo.git(
        "config",
        "filter.deadly.clean",
        script(tmp_path / "clean", f"mkdir {tmp_path}/once && kill -9 $PPID; cat"),
    )
    repo.run("touch b", "-j", 1)
    rescued = repo.git("for-each-ref", "--format=%(refname)", "refs/agent-queue/rescue")
    assert (
        not list(repo.project.worktrees.folder.glob("kept-*"))
        and repo.git("show", f"{rescued}:notes") == "precious"
    )


@pytest.mark.parametrize(
    "command", ["update-ref refs/heads/new HEAD", "checkout-index --force README"]
)
def test_a_full_disk_is_known_where_git_does_not_name_it(repo, tmp_path, command):
    """Taken for git's own refusal, it would have a slot set aside."""
    small = tmp_path / "small"
    steps = f"""mkdir {small}; mount -t tmpfs -o size=3m none {small}; cp -r . {small}/app; cd {small}/app
        rm README; cat /dev/zero > {small}/filler 2> /dev/null; git {command}"""
    reply = finish(repo.start(*namespaces("--mount"), "sh", "-c", steps), None)
    assert Result(reply.code, b"", reply.err).failure("git_failed", "").code == "disk_full"


def test_a_hook_that_is_killed_has_refused_nothing(repo, tmp_path):
    repo.plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", f"! mkdir {tmp_path}/once || kill -9 $$")
    repo.run("touch a")
    assert repo.task(1)["attempts"] == 0


def test_a_box_is_ticked_on_disk_beside_a_byte_that_is_not_utf8(repo):
    repo.plan(boxes(1))
    repo.write({"tasks.md": b"caf\xe9\n\n- [ ] task 1\n"}).run("echo NO CHANGE: it is so already")
    assert (repo.path / "tasks.md").read_bytes() == b"caf\xe9\n\n- [x] task 1\n"


@pytest.mark.parametrize("left_by", ["agent", "check"])
def test_a_read_only_folder_does_not_spoil_its_worktree(repo, left_by):
    litter = "mkdir fixed; touch fixed/file; chmod 555 fixed"
    repo.configured(check=litter if left_by == "check" else "true", max_attempts=1, batch=1).plan(
        boxes(3)
    )
    work = "touch file$ID" + (
        f"; [ $ID != 1 ] || {{ {litter}; exit 1; }}" if left_by == "agent" else ""
    )
    as_a_user = (
        ["unshare", "--map-user=1000", "--map-group=1000"]
        if os.getuid() == 0 and namespaces()
        else []
    )
    finish(repo.start(*as_a_user, "agent-queue", "run", "-j", 1, *repo.agent(work)), None)
    assert repo.statuses()[1:] == ["completed", "completed"]


def test_a_broken_hook_that_names_its_folder_costs_no_attempt(repo):
    repo.plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", 'echo "$PWD/tools/lint: not found"; exit 127')
    repo.run("touch work", code=1)
    assert repo.task(1)["attempts"] == 0
