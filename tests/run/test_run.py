import json
import os
import pty
import shlex
from itertools import pairwise

import pytest
from support.world import Gate, Place, Repo, boxes, finish, script, until


def test_sixteen_slots_start_at_once_and_each_task_lands_as_one_commit(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.publish({"tasks.md": boxes(16)})
    agent = (
        f'{gate.command}; echo $AGENT_QUEUE_PORT > port$ID; git add .; git commit -qm "task $ID"'
    )
    agent += "; echo x > more$ID; echo ok"
    running = repo.start("agent-queue", "run", "tasks.md", "-j", 16, *repo.agent(agent))
    gate.wait(16)
    gate.open()
    assert len(finish(running)["landed"]) == 16
    assert sorted(repo.subjects()[2:]) == sorted(f"task {number}" for number in range(1, 17))
    assert (
        repo.origin.git("log", "-1", "--format=%b", repo.task(3)["commit"]) == "Agent-Queue-Task: 3"
    )
    ports = sorted(int(repo.read(f"port{number}")) for number in range(1, 17))
    assert all(later - earlier >= 10 for earlier, later in pairwise(ports))
    assert (repo.read("tasks.md").count("[x]"), repo.git("status", "--porcelain")) == (16, "")
    assert (repo.task(3)["result"], repo.events().count("claimed")) == ("ok", 16)
    until(lambda: repo.git("branch", "--format=%(refname:short)") == "main")


def test_a_slot_keeps_its_dependencies_and_goes_on_while_its_last_task_lands(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.publish({".gitignore": "deps/\n.env\n", ".worktreeinclude": ".env\n"}).write({".env": "1"})
    repo.configured(check=gate.command, setup="mkdir -p deps; echo x >> deps/installs").plan(
        boxes(2)
    )
    running = repo.start(
        "agent-queue", "run", "-j", 1, *repo.agent("cat .env deps/installs > seen$ID")
    )
    until(lambda: repo.statuses() == ["merging", "merging"])
    gate.open()
    finish(running)
    assert (repo.landed("seen2"), repo.landed(".env")) == ("1x\nx", None)


def test_the_brief(repo):
    repo.configured(agents={"reviewer": {"instructions": "Be strict."}})
    repo.plan("## Api\n- [ ] one (id: a)\n- [ ] two -- with care (after: a) (role: reviewer)\n")
    agent = script(
        repo.path.with_name("agent"),
        'cat > in; printf %s "$1" > argument; cp "$2" file; echo made the base',
    )
    repo.aq("run", "--command", f"{agent} {{prompt}} {{prompt_file}}")
    brief = repo.landed("in")
    assert brief == repo.landed("file") == repo.landed("argument")
    for part in (
        "Task 2: two",
        "with care",
        "tasks.md > Api",
        "made the base",
        "! grep . bad*",
        "Be strict.",
    ):
        assert part in brief


def test_a_dry_run_shows_everything_and_changes_nothing(tmp_path, home):
    repo = Repo.create(tmp_path / "app").write(
        {"tasks.md": "- [ ] two (after: a)\n- [ ] one (id: a)\n"}
    )
    before = sorted(tmp_path.rglob("*"))
    preview = repo.aq(
        "run", "tasks.md", "--command", "true --flag", "--check", "make", "--dry-run"
    ).json
    assert [preview[key] for key in ("target", "push", "check", "command")] == [
        "main",
        "origin",
        "make",
        "true --flag",
    ]
    assert [each["title"] for each in preview["order"]] == [
        "one",
        "two",
    ] and "Task 2: one" in preview["brief"]
    assert sorted(tmp_path.rglob("*")) == before


def test_unsafe_starts_are_refused(tmp_path):
    repo = (
        Repo.create(tmp_path / "app")
        .publish({"tests/app_test.rb": ""})
        .commit({"tasks.md": boxes(1)})
    )
    assert repo.aq("run", "tasks.md", code=1)["error"] == "no_agent"
    assert repo.run("touch a", "tasks.md", code=1)["error"] == "no_check"
    assert repo.run("touch a", "tasks.md", "--no-check", code=1)["error"] == "unpushed"
    repo.run("touch a", "tasks.md", "--no-check", "--no-push")
    assert (repo.read("tasks.md"), repo.subjects()) == ("- [x] task 1\n", ["start", "change"])


def test_hostile_titles_stay_text(repo):
    title = "-rf $(touch owned) `touch owned` [/bold] \x1b[2J"
    repo.aq("add", "--", title)
    reply = repo.run('printf %s "$AGENT_QUEUE_TASK_TITLE" > title')
    assert repo.landed("title") == repo.subjects()[-1] == "-rf $(touch owned) `touch owned` [/bold]"
    assert not list(repo.path.rglob("owned")) and "\x1b" not in reply.err


def test_the_live_view(repo, tmp_path):
    gate, (ours, theirs) = Gate(tmp_path), pty.openpty()
    repo.aq("add", "[/bold] title")
    agent = repo.agent(f"echo thinking hard; {gate.command}; touch a")
    running = repo.start(
        "agent-queue", "run", *agent, stdout=theirs, stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)  # or a run that dies would leave us reading for ever
    screen = b""
    while not all(
        part in screen for part in (b"0/1 done", b"[/bold] title", b"thinking hard", b"merge queue")
    ):
        screen += os.read(ours, 65536)
    gate.open()
    while b"Landed: 1" not in screen:
        screen += os.read(ours, 65536)
    finish(running)


def test_a_run_waits_for_a_worker_started_by_hand_and_takes_in_new_boxes(repo):
    repo.plan("- [ ] one (id: a)\n- [ ] two (after: a)\n")
    by_hand = repo.claim()
    running = repo.start("agent-queue", "run", *repo.agent("ls > saw$ID"))
    repo.write({"tasks.md": repo.read("tasks.md") + "- [ ] three\n"})
    until(lambda: repo.landed("saw3"))
    by_hand.write({"first": "1"}).aq("done")
    finish(running)
    assert "first" in repo.landed("saw2") and repo.read("tasks.md").count("[x]") == 3


def test_notify_hears_of_failures_and_the_end(repo, tmp_path):
    repo.configured(notify=f"cat >> {tmp_path}/heard", max_attempts=1).plan(boxes(1))
    repo.run("false", code=1)
    heard = [json.loads(line) for line in Place(tmp_path).read("heard").splitlines()]
    assert [(each["event"], each.get("id")) for each in heard] == [
        ("failed", 1),
        ("run_finished", None),
    ]


@pytest.mark.parametrize("follow", [[], ["--follow"]])
def test_logs_are_capped_and_readable(repo, follow):
    repo.plan(boxes(1))
    repo.run("head -c 12000000 /dev/zero | tr '\\0' x >&2; echo the end; touch a")
    out = repo.aq("logs", 1, *follow).out
    assert "the end" in out and len(out) < 5_100_000


def test_it_needs_no_more_open_files_than_it_may_have_and_minds_no_high_descriptor(repo):
    repo.configured().plan(boxes(12))
    command = shlex.join(map(str, ["agent-queue", "run", "-j", 12, *repo.agent("touch f$ID")]))
    few = finish(repo.start("bash", "-c", f"ulimit -n 100; exec {command}"))
    assert len(few["landed"]) == 12 and "only 100 files" in few.err
    repo.aq("add", "one more")
    take_all_low_ones = 'ulimit -n 2048; for n in {3..1100}; do eval "exec $n< README"; done'
    assert (
        len(finish(repo.start("bash", "-c", f"{take_all_low_ones}; exec {command}"))["landed"]) == 1
    )
