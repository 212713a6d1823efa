import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.world import script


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


def test_a_protected_branch(repo):
    script(repo.origin.path / "hooks/pre-receive", "echo GH006: protected branch; exit 1")
    reply = repo.branch("work", {"a": "1"}).merge(code=1)
    assert (reply["error"], "GH006" in reply["message"]) == ("push_rejected", True)


def test_a_remote_given_by_a_relative_path(repo):
    repo.git("remote", "set-url", "origin", f"../{repo.origin.path.name}")
    repo.branch("work", {"a": "1"}).merge()
    assert repo.landed("a") == "1"
