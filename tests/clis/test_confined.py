"""Each real CLI, in the sandbox, through `agent-queue run`."""

import json

import pytest
from support.real_agents import GEMINI_SETTINGS, SHELL_TOOLS, aider_edit, requests, run_with, shell
from support.world import boxes

pytestmark = pytest.mark.agent_cli

PROJECT = {
    "old.txt": "moved",
    ".gitignore": "packages/\n__pycache__/\n",
    "test_greeting.py": (
        "import unittest, greeting\n"
        "class Greeting(unittest.TestCase):\n"
        "    def test_one(self): self.assertEqual(greeting.TEXT, 'hello')\n"
        "    def test_other(self): self.fail()\n"
    ),
}
WORK = (
    "mv old.txt new.txt"
    " && python3 -m pip install -q --no-index --find-links {folder} --target packages greeting"
    " && PYTHONPATH=packages python3 -m unittest test_greeting.Greeting.test_one 2> tested.txt"
)


@pytest.mark.parametrize("name", SHELL_TOOLS)
def test_after_an_outage_it_moves_installs_tests_and_lands(repo, wheels, name):
    repo.publish(PROJECT).configured(sandbox="on").plan(boxes(1))
    run_with(repo, name, [500, shell(name, WORK.format(folder=wheels)), "Moved it.\nDONE"])
    task = repo.task(1)
    assert (repo.landed("old.txt"), repo.landed("new.txt")) == (None, "moved")
    assert "Ran 1 test" in repo.landed("tested.txt") and repo.landed("tested.txt").endswith("OK")
    assert (task["attempts"], task["result"], task["tokens"]) == (0, "Moved it.\nDONE", 220)
    first_request = requests(repo)[0]
    assert first_request.count("NO CHANGE") == 1, "the brief came twice"


def test_after_an_outage_aider_lands_with_its_verdict_and_fetches_no_url_of_the_brief(
    repo, tmp_path
):
    repo.configured(sandbox="on").plan("- [ ] do as http://127.0.0.1:18080/page says\n")
    run_with(repo, "aider", [500, f"Wrote hello.\nDONE\n\n{aider_edit('hello.txt', 'hello')}"])
    task = repo.task(1)
    assert (repo.landed("hello.txt"), task["attempts"], task["result"]) == (
        "hello",
        0,
        "Wrote hello.\nDONE",
    )
    assert task["tokens"] > 0 and task["cost"] > 0
    assert repo.published.git("ls-tree", "--name-only", "main").split() == [
        "README",
        "hello.txt",
        "tasks.md",
    ]
    assert set((tmp_path / "fetched.txt").read_text().split()) == {"/started"}


@pytest.mark.parametrize("name", SHELL_TOOLS)
def test_a_repair_goes_on_with_the_conversation_and_counts_each_token_once(repo, name):
    repo.configured(sandbox="on").plan(boxes(1))
    turns = [
        shell(name, "echo 1 > bad"),
        "I chose walruses.\nDONE",
        shell(name, "mv bad good"),
        "Mended.\nDONE",
    ]
    run_with(repo, name, turns)
    assert (repo.landed("good"), repo.landed("bad"), repo.task(1)["tokens"]) == ("1", None, 440)
    assert "echo 1 > bad" in requests(repo)[2] and "I chose walruses." in requests(repo)[2]


def test_claude_code_stops_at_what_is_left_of_the_budget(repo):
    repo.configured(sandbox="on").plan(boxes(1))
    run_with(
        repo, "claude", [shell("claude", "echo more >> endless")], "--budget", "0.002", code=None
    )
    task = repo.task(1)
    assert (task["status"], task["attempts"]) == ("pending", 0)
    assert 0.002 <= task["cost"] < 0.003


def test_a_login_that_codex_renews_reaches_the_users_file(repo, home, tmp_path):
    repo.configured(sandbox="on").plan(boxes(1))
    login = home / ".codex/auth.json"
    login.parent.mkdir()
    login.write_text(json.dumps({"OPENAI_API_KEY": "made-up-old"}))
    renew = f"echo made-up-new | {tmp_path}/clis/codex login --with-api-key && echo 1 > renewed"
    run_with(repo, "codex", [shell("codex", renew), "DONE"])
    assert (repo.landed("renewed"), json.loads(login.read_text())["OPENAI_API_KEY"]) == (
        "1",
        "made-up-new",
    )


FORBIDDING = {
    "claude": {
        ".claude/settings.json": '{"permissions": {"disableBypassPermissionsMode": "disable"}}'
    },
    "gemini": {
        ".gemini/settings.json": json.dumps(
            GEMINI_SETTINGS | {"security": GEMINI_SETTINGS["security"] | {"disableYoloMode": True}}
        )
    },
}


@pytest.mark.parametrize("name", FORBIDDING)
def test_a_policy_against_skipping_permissions_stops_the_run_with_a_remedy(repo, name):
    repo.configured(sandbox="on").plan(boxes(1))
    turns = [shell(name, "echo 1 > made"), "DONE"]
    reply = run_with(repo, name, turns, settings=FORBIDDING[name], code=1)
    assert "sandbox: off" in json.loads(reply.out)["hint"]
    assert (repo.task(1)["status"], repo.task(1)["attempts"]) == ("pending", 0)
