"""Addresses, tokens, redirects and limits, and what only one of the forges has."""

import os
import socket
import threading
import time

import pytest
from support.forges import Loopback
from support.github_description import Operation
from support.world import Repo, script

from agent_queue.core.errors import QueueError
from agent_queue.core.forge.facts import Rules
from agent_queue.forge.address import locate
from agent_queue.forge.base import Address, RateLimited
from agent_queue.forge.connect import connect, token_for
from agent_queue.forge.http import Http
from agent_queue.forge.job_logs import TAIL_CHARACTERS, up_to_failure
from agent_queue.system.environment import has_forge_token

TOKEN = "made-up-token"
DOT_COM = Address("github", "https://api.github.com", "o", "n")
ENTERPRISE = Address("github", "https://git.example/api/v3", "o", "n")


@pytest.fixture
def serve():
    servers = []
    yield lambda answer: servers.append(Loopback(answer)) or servers[-1]
    for server in servers:
        server.stop()


@pytest.fixture
def app(tmp_path):
    return Repo.create(tmp_path / "app", remote=False)


def failure(call, *args):
    with pytest.raises(QueueError) as caught:
        call(*args)
    return caught.value


def propose(hub, is_draft=False):
    head, forge = hub.push("work", {"a": "a"}), hub.connect()
    return forge, forge.open_pull("work", "main", "Add a", "", is_draft), head


@pytest.mark.parametrize(
    ("remote", "setting", "api"),
    [
        ("https://github.com/o/n", None, "https://api.github.com"),
        ("https://me:secret@GitHub.com/o/n.git/", None, "https://api.github.com"),
        ("git@github.com:o/n.git", None, "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/o/n.git", None, "https://api.github.com"),
        ("github-work:o/n.git", "github", "https://api.github.com"),
        ("git@git.example:o/n.git", "github", "https://git.example/api/v3"),
        ("https://team.ghe.com/o/n", "github", "https://api.team.ghe.com"),
        ("ssh://git@git.example:2222/o/n.git", "gitea", "https://git.example/api/v1"),
        (
            "http://me:secret@git.example:3000/sub/o/n.git",
            "gitea",
            "http://git.example:3000/sub/api/v1",
        ),
        ("/srv/o/n.git", "gitea https://git.example/sub/", "https://git.example/sub/api/v1"),
        ("file:///srv/o/n", "github https://git.example/api/v3", "https://git.example/api/v3"),
        ("alias:o/n", "github https://github.com", "https://api.github.com"),
    ],
)
def test_an_address_is_found(remote, setting, api):
    assert locate(remote, setting)[:4] == ((setting or "github").split()[0], api, "o", "n")


@pytest.mark.parametrize(
    "remote", ["/srv/o/n.git", "../n", "", "https://github.com/n", "https://[bad/o/n"]
)
def test_some_remotes_are_on_no_forge(remote):
    assert locate(remote, None) is None


@pytest.mark.parametrize(
    "setting", ["", "gitlab", "gitea example", "gitea ftp://a", "gitea http://me:secret@a"]
)
def test_a_bad_setting_is_refused(setting):
    error = failure(locate, "/srv/o/n", setting)
    assert error.code == "bad_settings" and "secret" not in error.message


@pytest.mark.parametrize(
    ("path", "answer", "kind"),
    [
        ("/api/v1/version", (200, {}, {"version": "1.25.5"}), "gitea"),
        (
            "/api/v1/version",
            (403, {}, {"message": "Only signed in user is allowed to call APIs."}),
            "gitea",
        ),
        ("/api/v3/meta", (200, {}, {"installed_version": "3.19.0"}), "github"),
        ("/api/v3/meta", (401, {"X-GitHub-Enterprise-Version": "3.19.0"}, {}), "github"),
        ("/api/v1/version", (200, {}, "<html>version</html>"), None),
    ],
)
def test_another_host_is_probed_without_a_token(serve, path, answer, kind):
    os.environ.update(GH_TOKEN=TOKEN, GITEA_TOKEN=TOKEN)
    server = serve(lambda request: answer if request.path == path else (404, {}, ""))
    address = locate(server.url.replace("//", "//me:secret@") + "/o/n.git", None)
    assert (address and address.kind) == kind
    assert server.requests and not server.got_token


def test_the_real_gitea_is_recognised(gitea):
    assert locate(f"{gitea.url}/o/n.git", None) == Address("gitea", f"{gitea.url}/api/v1", "o", "n")


def test_each_token_is_for_its_own_host(tmp_path):
    assert not has_forge_token()
    assert "GITEA_TOKEN" in failure(connect, ENTERPRISE._replace(kind="gitea")).message
    error = failure(connect, DOT_COM)
    assert error.code == "no_token" and "GH_TOKEN" in error.hint and "gh auth login" in error.hint
    script(tmp_path / "bin/gh", 'echo "${GITHUB_TOKEN:-stored-for-$4}"')
    os.environ["PATH"] += f":{tmp_path / 'bin'}"
    assert token_for(DOT_COM) == "stored-for-github.com" and not has_forge_token()
    os.environ["GITHUB_TOKEN"] = "second"
    assert token_for(DOT_COM) == token_for(ENTERPRISE._replace(is_from_setting=True)) == "second"
    assert token_for(ENTERPRISE) == "stored-for-git.example" and has_forge_token()
    os.environ.update(GH_TOKEN="first\n", GH_ENTERPRISE_TOKEN="own")
    assert (token_for(DOT_COM), token_for(ENTERPRISE)) == ("first", "own")
    assert token_for(ENTERPRISE._replace(kind="gitea")) is None
    os.environ["GH_TOKEN"] = "two\nlines"
    assert "lines" not in failure(connect, DOT_COM).message


def test_the_token_follows_a_redirect_only_at_home(serve):
    elsewhere = serve(lambda request: (200, {}, ["there"]))
    moves = {"/old": "/new", "/new": elsewhere.url, "/loop": "/loop"}
    api = serve(lambda request: (307, {"Location": moves[request.path]}, None))
    http = Http(api.url, TOKEN)
    assert http.get("/old") == ["there"]
    assert [request.headers["Authorization"] for request in api.requests] == [f"Bearer {TOKEN}"] * 2
    assert failure(http.call, "POST", "/old", {}).code == "forge_refused"
    assert len(elsewhere.requests) == 1 and not elsewhere.got_token
    assert failure(http.get, "/loop").code == "forge_unreachable"


def test_a_link_elsewhere_is_not_visited(serve):
    elsewhere = serve(lambda request: (200, {}, []))
    link = {"Link": f'<{elsewhere.url}/list?page=2>; rel="next"'}
    api = serve(
        lambda request: (200, link, [1]) if request.path.endswith("page=1") else (200, {}, [2])
    )
    assert Http(api.url, TOKEN).pages("/list") == [1, 2] and not elsewhere.requests


@pytest.mark.parametrize(
    ("status", "code"),
    [(401, "forge_auth"), (403, "forge_auth"), (422, "forge_refused"), (502, "forge_unreachable")],
)
def test_a_failure_never_repeats_the_token(serve, status, code):
    api = serve(
        lambda request: (status, {}, {"message": f"bad {request.headers['Authorization']}"})
    )
    error = failure(Http(api.url, TOKEN).get, "/")
    assert error.code == code and "bad Bearer ***" in error.message


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks4"])
def test_a_proxy_that_fails_is_an_unreachable_forge(scheme):
    with socket.create_server(("127.0.0.1", 0)) as proxy:

        def hang_up():
            with proxy.accept()[0] as connection:
                connection.recv(100)

        if scheme != "socks4":  # which the client does not speak
            threading.Thread(target=hang_up, daemon=True).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        os.environ["ALL_PROXY"] = f"{scheme}://me:secret@127.0.0.1:{proxy.getsockname()[1]}"
        error = failure(Http("https://forge.invalid", TOKEN).get, "/")
    assert error.code == "forge_unreachable" and "secret" not in error.message


def test_writes_are_spaced_except_on_loopback(serve):
    os.environ["GH_TOKEN"] = TOKEN
    times = []
    api = serve(lambda request: times.append(time.monotonic()) or (200, {}, {}))
    http = connect(locate("/o/n", f"github {api.url}")).http
    assert (http.write_gap, connect(DOT_COM).http.write_gap) == (0, 1)
    http.write_gap = 0.2
    http.call("POST", "/", {})
    http.call("POST", "/", {})
    assert times[1] - times[0] >= 0.2


@pytest.mark.parametrize("secondary", [False, True])
def test_a_rate_limit_is_obeyed(github_hub, app, secondary):
    github_hub.host(app)
    _, pull, head = propose(github_hub)
    github_hub.server.limit(600, secondary)
    for ask in (lambda forge: forge.look([pull]), lambda forge: forge.failed_jobs(head)):
        forge, before = github_hub.connect(), len(github_hub.server.api.requests)
        for error in (failure(ask, forge), failure(ask, forge)):
            assert isinstance(error, RateLimited) and error.until == pytest.approx(
                time.time() + 600, abs=30
            )
        assert len(github_hub.server.api.requests) == before + 1


def test_following_a_hundred_for_an_hour_takes_under_a_fifth_of_the_limit(github_hub, app):
    hub = github_hub
    hub.host(app).commit({"a": "a"}).git(
        "push", "-q", "origin", *(f"main:refs/heads/b{n}" for n in range(100))
    )
    forge = hub.connect()
    pulls = [forge.open_pull(f"b{n}", "main", "Add", "", False) for n in range(100)]
    hub.status(app.git("rev-parse", "main"), "success")
    hub.server.counts.clear()
    assert [look.checks for look in forge.look(pulls).values()] == ["green"] * 100
    assert +hub.server.counts == {"graphql": 1, "points": 2}
    assert hub.server.counts["points"] * 3600 / 10 < 5000 / 5


@pytest.mark.parametrize(
    ("log", "shown"),
    [
        ("a\nb", "a\nb"),
        ("a\n##[error]one\nb\n##[error]two\nservices", "a\n##[error]one\nb\n##[error]two"),
        ("##[error]one\nPost job cleanup.\n##[error]no cache", "##[error]one"),
        ("a\nPost job cleanup.\n##[error]no cache\nb", "a\nPost job cleanup.\n##[error]no cache"),
        ("echo '##[error]'\nb", "echo '##[error]'\nb"),
    ],
)
def test_a_log_is_cut_after_the_error_that_failed_the_job(log, shown):
    assert up_to_failure(log) == shown


def test_github_s_failed_jobs_are_statuses_and_check_runs(github_hub, app):
    hub = github_hub
    hub.host(app)
    forge, _, head = propose(hub)
    hub.server.page_size = 2
    hub.status(head, "error", "old", "a status", source="status")
    hub.status(head, "timed_out", "app", "a summary", source="some-app")
    hub.status(head, "failure", "actions", "noise\n" * 50_000 + f"{hub.token} the end")
    logs = {job.name: job.log for job in forge.failed_jobs(head)}
    tail = logs.pop("actions")
    assert logs == {"old": "a status", "app": "a summary"}
    assert (
        tail.startswith("noise\n")
        and tail.endswith("\n*** the end\n##[error]Process completed with exit code 1.")
        and len(tail) <= TAIL_CHARACTERS
    )
    assert hub.server.logs.requests and not hub.server.logs.got_token
    hub.server.has_logs = False
    assert forge.failed_jobs(head)[-1][::2] == ("actions", "")


def test_a_fine_grained_token_gets_the_same_jobs_of_actions(github_hub, app):
    github_hub.host(app)
    forge, _, head = propose(github_hub)
    for state in ("success", "failure", "cancelled"):
        github_hub.status(head, state, state, "output")
    github_hub.status("another commit", "failure", "other", "output")
    jobs = forge.failed_jobs(head)
    github_hub.narrow_token()
    assert forge.failed_jobs(head) == jobs
    assert [job.name for job in jobs] == ["failure", "cancelled"]


def test_a_cancelled_job_that_was_started_again_is_left_out(github_hub, app):
    github_hub.host(app)
    forge, _, head = propose(github_hub)
    github_hub.status(head, "cancelled", "first", "output")
    github_hub.status(head, "pending", "second", "output")
    github_hub.repository.checks[head]["second"].name = "first"
    assert forge.failed_jobs(head) == []


@pytest.mark.parametrize("protection", ["ruleset", "classic"])
def test_an_administrator_bypasses_nothing(github_hub, app, protection):
    hub = github_hub
    hub.host(app, protected=protection, required=["ci"])
    hub.repository.is_linear = True
    as_writer = hub.connect().rules("main")
    hub.repository.make_admin()
    forge, pull, head = propose(hub)
    assert forge.rules("main") == as_writer == Rules(True, False, ("squash", "rebase"))
    assert [forge.merge(pull, head, "squash").word for _ in range(2)] == ["later", "refused"]
    assert app.subjects() == ["start"]


def test_a_merge_queue_is_joined_and_never_passed(github_hub, app):
    hub = github_hub
    hub.host(app, protected=True)
    hub.repository.has_merge_queue, hub.repository.ruleset_methods = True, ["squash"]
    hub.repository.make_admin()
    forge, pull, head = propose(hub)
    assert forge.rules("main") == Rules(True, True, ("squash",))
    assert [forge.merge(pull, head, "squash").word for _ in range(2)] == ["later", "refused"]
    assert forge.merge(pull, head, None).word == "accepted"
    assert forge.look([pull])[pull.number].is_in_merge_queue and app.landed("a") is None
    hub.run_merge_queue()
    assert forge.look([pull])[pull.number].state == "merged" and app.landed("a") == "a"


def test_an_app_s_comments_are_left_out(github_hub, app):
    github_hub.host(app)
    forge, pull, _ = propose(github_hub)
    github_hub.review(pull.number, "comment", "Consider this", by="reviewer[bot]")
    assert forge.look([pull])[pull.number].comments == ()


def test_a_plan_without_drafts_gets_a_plain_pull_request(github_hub, app):
    github_hub.host(app)
    github_hub.repository.has_drafts = False
    forge, pull, _ = propose(github_hub, is_draft=True)
    forge.edit_pull(pull, "New", "", True)
    assert [(each["title"], each["draft"]) for each in github_hub.pulls()] == [("New", False)]


def test_the_fake_is_held_to_the_description(github_hub):
    merge = Operation("PUT", "/repos/{owner}/{repo}/pulls/{pull_number}/merge")
    for body in ({"merge_method": "fast-forward"}, {"shaa": "misspelt"}):
        with pytest.raises(AssertionError):
            merge.checked_request({}, body)
    with pytest.raises(AssertionError):
        merge.checked_answer(200, {"merged": "yes"})


def test_gitea_s_actions_give_their_logs(serve):
    """Scripted, since the real server has no runner."""
    page = "/o/n/actions/runs/1/jobs/0"
    failed = {
        "status": "failure",
        "context": "ci",
        "target_url": page,
        "description": "Failing after 3s",
    }
    answers = {
        "commits/abc/status": {
            "statuses": [failed, failed | {"description": "Has been cancelled"}]
        },
        "actions/runs": {"workflow_runs": [{"id": 7}]},
        "actions/runs/7/jobs": {"jobs": [{"id": 9, "html_url": f"https://git.example{page}"}]},
        "actions/jobs/9/logs": "it broke",
    }
    api = serve(
        lambda request: (
            200,
            {},
            answers[request.path.partition("?")[0].removeprefix("/api/v1/repos/o/n/")],
        )
    )
    os.environ["GITEA_TOKEN"] = TOKEN
    assert connect(locate("/o/n", f"gitea {api.url}")).failed_jobs("abc") == [
        ("ci", page, "it broke", False),
        ("ci", page, "it broke", True),
    ]
