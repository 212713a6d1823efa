"""`doctor` tries what a run will need. Every tool, agent and login here is made up."""

import json
import os

import pytest
from support.world import Place, boxes, script

from agent_queue.sandbox import self_test

sandboxed = pytest.mark.skipif(
    self_test.fault() is not None, reason="the sandbox does not hold on this machine"
)
LOGIN = '{"token": "made-up-login"}'


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a shell script on PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return lambda name, text: script(tmp_path / "bin" / name, text)


def claude(result, is_error=False):
    event = {"type": "result", "subtype": "success", "result": result, "is_error": is_error}
    return f"test \"$1\" = --version && exit\necho '{json.dumps(event)}'"


def only_problem(repo, *flags):
    [problem] = repo.aq("doctor", *flags, code=1)["problems"]
    return problem


@sandboxed
def test_it_tries_the_tools_and_the_login_in_the_sandbox_and_changes_nothing(repo, home, install):
    login = Place(home).write({".claude/.credentials.json": LOGIN}).path / ".claude"
    before = (login / ".credentials.json").stat()
    install("claude", 'test "$1" = --version && test "$AGENT_QUEUE_SANDBOX"')
    install("make", 'test "$AGENT_QUEUE_SANDBOX"')
    said = repo.configured(check="make test").aq("doctor")

    assert said["works"] == ["mktemp", "make", "login's store", "claude"]
    assert said["agent"] == "claude" and said["sandbox"]
    assert "made-up-login" not in said.out + said.err
    assert (login / ".credentials.json").stat().st_mtime_ns == before.st_mtime_ns
    assert not list(home.glob("**/.agent-queue-[0-9]*"))
    assert len(repo.git("worktree", "list").splitlines()) == 1


@sandboxed
def test_a_tool_that_the_sandbox_stops_gets_the_setting_that_lets_it_start(repo, home, install):
    (home / ".maker").mkdir()
    install("make", "touch ~/.maker/state")
    repo.configured(check="make test", sandbox="on")
    assert "sandbox_allow: [~/.maker/]" in only_problem(repo)["fix"].replace('"', "")
    repo.configured(check="make test", sandbox="on", sandbox_allow=["~/.maker/"]).aq("doctor")


@sandboxed
def test_a_cli_that_the_sandbox_stops_gets_the_setting_that_lets_it_start(repo, home, install):
    Place(home).write({".shims/version": "1"})
    install("codex", "cat ~/.shims/version")
    repo.configured(sandbox_allow=["~/.earlier/"])
    entries = json.loads(only_problem(repo)["fix"].partition("sandbox_allow: ")[2])
    assert entries[0] == "~/.earlier/"
    repo.configured(sandbox_allow=entries).aq("doctor")


def test_it_says_who_pays_or_that_it_found_no_login(repo, install, monkeypatch):
    install("codex", "true")
    assert "no login or key was found" in repo.aq("doctor")["payers"][0]["text"]
    monkeypatch.setenv("CODEX_API_KEY", "made-up")
    assert repo.aq("doctor")["payers"][0]["name"] == "CODEX_API_KEY"


def test_a_missing_agent_gets_a_remedy_without_the_flags_of_run(repo):
    assert "set `agent`" in only_problem(repo.configured(agent="gemini"))["fix"]


@sandboxed
def test_a_login_that_could_not_be_saved_is_named(repo, home, install):
    install("claude", "true")
    Place(home).write({".claude/projects": "a file where its folder should be"})
    assert "claude cannot write" in only_problem(repo)["problem"]


@sandboxed
def test_a_python_that_uv_would_have_to_download_is_named(repo, install):
    install("uv", 'test "$1" = --version')
    repo.configured(setup="uv sync", sandbox="on")
    assert only_problem(repo)["fix"] == "uv python install"


def test_a_broken_file_is_one_problem_with_one_remedy(repo):
    repo.aq("add", "one")
    (repo.project.folder / "queue.json").write_text("{")
    assert only_problem(repo)["fix"] == "agent-queue doctor --restore"
    repo.aq("doctor", "--restore")

    repo.write({".agent-queue.yml": "sandbox: off\nsandbox: on\n"})
    assert only_problem(repo)["fix"].startswith("edit ")


def test_a_broken_mktemp_is_named(repo, install):
    install("mktemp", "echo no room >&2; exit 1")
    assert only_problem(repo)["problem"] == "`mktemp` fails for the check: no room"


def test_a_missing_tool_is_named_unless_setup_may_install_it(repo):
    assert "lintit is not on PATH" in only_problem(repo.configured(check="lintit ."))["problem"]
    repo.configured(check="lintit .", setup="sh install.sh").aq("doctor")


def test_an_unknown_program_is_never_started(repo, install, tmp_path):
    install("ship", f"touch {tmp_path}/started")
    repo.configured(check="ship it", agent="mine", agents={"mine": {"command": "ship"}})
    repo.aq("doctor")
    assert not (tmp_path / "started").exists()


def test_the_agent_is_asked_only_with_the_flag(repo, install):
    assert "No agent is installed" in only_problem(repo, "--ask-agent")["problem"]

    install("claude", claude("Not logged in · Please run /login", is_error=True))
    repo.aq("doctor")
    assert only_problem(repo, "--ask-agent")["fix"] == "claude /login"

    install("claude", claude("ready"))
    assert "a reply" in repo.aq("doctor", "--ask-agent")["works"]


def test_no_push_is_advised_after_a_run_that_was_told_not_to(repo):
    repo.plan(boxes(1))
    repo.run("touch new", "--no-push")
    said = repo.aq("doctor")
    assert said["no_push"] and said["check"]["target"] == "green"

    repo.git("push", "-q", "origin", "main")
    assert only_problem(repo.commit({"mine": ""}))["fix"] == "git push origin main"


def test_a_forge_that_pull_requests_cannot_use_is_named(repo):
    assert "GitHub or Gitea" in only_problem(repo.configured(land="pr"))["problem"]
