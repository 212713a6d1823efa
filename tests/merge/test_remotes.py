import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.world import Gate, boxes, script


class AsksForPassword(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()

    def log_message(self, *_):
        pass


def test_a_remote_that_asks_for_a_password(repo):
    with HTTPServer(("127.0.0.1", 0), AsksForPassword) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        repo.git("remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/app.git")
        assert repo.branch("work", {"a": "1"}).merge(code=1)["error"] == "remote_auth"
        server.shutdown()


def test_a_remote_that_hangs_blames_nobody(repo):
    repo.aq("add", "one")
    place = repo.claim().write({"a": "1"})
    hook = script(repo.origin.path / "hooks/pre-receive", "sleep 600")
    repo.configured(network_timeout=2)
    assert "timed out" in place.aq("done", code=1)["message"]
    assert (repo.task(1)["status"], repo.task(1)["attempts"]) == ("in-progress", 0)
    hook.unlink()
    repo.configured()
    place.aq("done")


def test_a_protected_branch_stops_a_run_at_once(repo):
    script(repo.origin.path / "hooks/pre-receive", "echo GH006: protected branch; exit 1")
    repo.aq("add", "One")
    assert repo.run("touch a", code=1)["error"] == "run_stopped"


def test_a_protected_branch(repo):
    script(repo.origin.path / "hooks/pre-receive", "echo GH006: protected branch; exit 1")
    reply = repo.branch("work", {"a": "1"}).merge(code=1)
    assert (reply["error"], "GH006" in reply["message"]) == ("push_rejected", True)


def test_a_remote_given_by_a_relative_path(repo):
    repo.git("remote", "set-url", "origin", f"../{repo.origin.path.name}")
    repo.branch("work", {"a": "1"}).merge()
    assert repo.landed("a") == "1"


def refusing(repo, words):
    hook = f'read old new ref; git cat-file -e "$new:task-1" 2>/dev/null || exit 0; echo "{words}"; exit 1'
    return script(repo.origin.path / "hooks/pre-receive", hook)


@pytest.mark.parametrize(
    ("words", "code", "status"),
    [("GH013: Push cannot contain secrets", 8, "held"), ("our own policy says no", 1, "pending")],
)
def test_one_refused_commit_stops_no_other_task(repo, words, code, status):
    repo.plan(boxes(3))
    hook = refusing(repo, words)
    repo.run("echo $ID > task-$ID", "-j", "1", code=code)
    assert repo.statuses() == [status, "completed", "completed"] and repo.task(1)["attempts"] == 0

    hook.unlink()
    if status == "held":
        repo.aq("unhold", "1")
    repo.run("exit 1")


def test_a_refused_commit_is_found_in_its_batch(repo, tmp_path):
    refusing(repo, "GH001: Large files detected")
    gate = Gate(tmp_path)
    repo.configured(check=gate.command)
    branches = [repo.branch(f"b{number}", {f"task-{number}": "1"}) for number in (0, 2, 1, 3)]
    branches[0].merge("--wait", "0", code=4)
    gate.wait()
    for branch in branches[1:]:
        branch.merge("--wait", "0", code=4)
    gate.open()
    assert branches[2].merge(code=1)["error"] == "content_refused"
    branches[3].merge()
    assert [repo.landed(f"task-{number}") for number in range(4)] == ["1", None, "1", "1"]
