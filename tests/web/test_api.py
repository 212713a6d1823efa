import json
import re

from support.world import Place, finish

from agent_queue.core.model.record import replace


def test_a_worker_made_of_the_curl_lines_finishes_a_chain(repo, server):
    lines = {
        re.search(r":\d+/(\w+)", line)[1]: line
        for line in server.curl("/instructions")[1].splitlines()
        if "curl -" in line
    }

    def send(name, **blanks):
        line = re.sub(r"=([A-Z_]+)", lambda blank: f"={blanks.get(blank[1], '')}", lines[name])
        return finish(repo.start("sh", "-c", line)).out

    assert json.loads(send("create", WHAT_TO_DO="Pick a number")) == {"success": True, "task_id": 1}
    send("create", ID=1, WHAT_TO_DO="Double it")
    for task_id, expected in ((1, "Pick a number"), (2, "it is 21 & odd")):
        text = send("task", YOUR_NAME="curl")
        assert text.startswith(f"AVAILABLE TASK ID: {task_id}\n") and expected in text
        mine = {"ID": task_id, "CLAIM": re.search(r"CLAIM: (\w+)", text)[1]}
        assert json.loads(send("save", ID=task_id, CLAIM="stale"))["error"] == "claim_lost"
        assert json.loads(send("heartbeat", **mine))["success"]
        assert json.loads(send("save", YOUR_RESULT="it is 21 & odd", **mine))["success"]
    assert send("task", YOUR_NAME="curl") == "No tasks available."


def test_code_lands_from_a_worktree(repo, server):
    server.curl("/create", "--json", '{"instructions": "one"}')
    text = server.curl("/task?worktree=1")[1]
    Place(re.search(r"WORKDIR: (.*)", text)[1]).write({"a": "1"})
    server.curl("/save", "-F", "task_id=1", "-F", f"claim={re.search('CLAIM: (.*)', text)[1]}")
    assert repo.landed("a") == "1" and "+1" in server.curl("/api/tasks/1/diff?path=a")[1]


def test_moving_deleting_and_the_workdir(repo, server, tmp_path):
    for title in ("one", "two"):
        repo.aq("add", title)
    for status, expected in (
        ("IN_PROGRESS", "in-progress"),
        ("NOT_PICKED", "pending"),
        ("COMPLETE", "completed"),
    ):
        server.curl("/update-status", "-d", f"task_id=1&status={status}")
        assert repo.task(1)["status"] == expected
    server.curl("/delete", "-d", "task_id=2")
    assert [task["id"] for task in json.loads(server.curl("/api/tasks")[1])] == [1]
    server.curl("/set-workdir", "-d", f"workdir={tmp_path}")
    assert json.loads(server.curl("/api/workdir")[1]) == {"workdir": str(tmp_path)}
    assert [
        server.curl("/save", "-d", body)[0] for body in ("task_id=x", "task_id=9", "{broken")
    ] == [400, 404, 400]


def test_events_catch_up_and_follow(repo, server):
    repo.aq("add", "one")
    repo.aq("add", "two")
    stream = repo.start(
        "curl", "-sN", "-H", "Last-Event-ID: 1", f"{server.base}/events?token={server.token}"
    )
    messages = (json.loads(line[6:]) for line in stream.stdout if line.startswith('data: {"at"'))
    assert next(messages)["detail"] == "two"
    repo.aq("hold", 1)
    assert next(messages)["event"] == "held"


def test_who_is_refused(repo, server, tmp_path):
    repo.aq("add", "one")
    jar = ("-b", tmp_path / "jar")
    headers = server.curl(f"/?token={server.token}", "-i", "-c", tmp_path / "jar", token=False)[
        1
    ].lower()
    assert (
        "samesite=strict" in headers
        and "default-src 'none'" in headers
        and "access-control" not in headers
    )
    create = ("/create", "-d", "instructions=x")
    assert server.curl("/api/board", *jar, token=False)[0] == 200
    for path, *flags in (
        ("/",),
        ("/events",),
        ("/api/tasks?token=wrong",),
        create,
        ("/task", *jar),
        (*create, *jar),
    ):
        assert server.curl(path, *flags, token=False)[0] == 401
    assert server.curl("/api/board", *jar, "-H", "Sec-Fetch-Site: same-site", token=False)[0] == 401
    for header in (
        "Origin: https://elsewhere.example",
        "Origin: http://127.0.0.1:1",
        "Host: rebound.example",
    ):
        assert server.curl(*create, *jar, "-H", header)[0] == 403
    (tmp_path / "large").write_text("instructions=" + "x" * 1_100_000)
    assert server.curl("/create", "--data-binary", f"@{tmp_path}/large")[0] == 413
    assert server.curl("/task", "-I")[0] == 405
    assert (
        server.curl("/../server.py", "--path-as-is")[0]
        == server.curl("/api/tasks/..%2F..%2Fqueue/log")[0]
        == 404
    )
    assert repo.statuses() == ["pending"]


def test_a_worker_asks_and_cannot_settle_its_own_wait(repo, server):
    repo.aq("add", "one")
    claim = re.search("CLAIM: (.*)", server.curl("/task")[1])[1]
    assert (
        "needs_help"
        in server.curl("/ask", "-d", f"task_id=1&claim={claim}&blocked=1&message=No key")[1]
    )
    for status in ("NOT_PICKED", "COMPLETE"):
        assert "needs_help" in server.curl("/update-status", "-d", f"task_id=1&status={status}")[1]
    repo.aq("reply", 1, "It is in the vault")
    assert "It is in the vault" in server.curl("/task")[1]


def test_what_marking_done_would_leave_behind(repo, server):
    def unlanded(task_id):
        return json.loads(server.curl(f"/api/tasks/{task_id}/unlanded")[1])

    for title in ("begun", "untouched", "asking"):
        repo.aq("add", title)
    Place(repo.aq("claim", "--agent", "ann", "--worktree")["worktree"]).write({"half": "1"})
    repo.aq("ask", 3, "Which?")
    assert unlanded(1)["unlanded"].startswith("half in ")
    assert unlanded(2) == {"unlanded": None}
    assert unlanded(3)["error"] == "needs_answer"

    def move_to_another_machine(queue):
        queue.change(1, claim=replace(queue.get(1).claim, clone="another", host="far"))

    repo.project.store.update(move_to_another_machine)
    assert "worked on at far" in unlanded(1)["unlanded"]
    assert server.curl("/api/tasks/1", "-d", "status=completed")[0] == 409
    assert server.curl("/api/tasks/1", "-d", "status=completed&force=true")[0] == 200
