import json

import pytest
from support.real_agents import offline
from support.world import boxes

THEIRS = {
    ".mcp.json": json.dumps({"mcpServers": {"other": {"command": "x"}}}, indent=4) + "\n",
    ".claude/settings.json": json.dumps({"permissions": {"allow": ["Bash(ls)"]}}, indent=2) + "\n",
    ".codex/config.toml": '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "x"\n',
    "AGENTS.md": "# Rules\r\nBe kind.\r\n",
}


@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "cursor"])
def test_setup_keeps_the_rest_repeats_safely_and_can_be_removed(repo, client):
    repo.commit(THEIRS)
    changes = repo.aq("setup", client)["changes"]
    assert any("agent-queue prime" in change["diff"] for change in changes)
    assert all("run_task" not in change["diff"] for change in changes)
    assert repo.aq("setup", client)["changes"] == []
    repo.aq("setup", client, "--remove")
    assert repo.git("status", "--porcelain") == ""


def test_settings_that_cannot_be_read_are_left_alone(repo):
    repo.commit({".claude/settings.json": "{ // a comment\n}"})
    assert repo.aq("setup", "claude", code=1)["error"] == "bad_client_settings"
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.agent_cli
def test_claude_code_works_a_task_through_the_settings_that_setup_wrote(repo, home):
    repo.plan(boxes(1))
    repo.aq("setup", "claude")
    trusted = {"projects": {str(repo.path): {"hasTrustDialogAccepted": True}}}
    (home / ".claude.json").write_text(json.dumps(trusted))
    turns = [
        ["mcp__agent-queue__get_next_task", {"worktree": True}],
        ["Write", {"file_path": "WORKTREE/hello.txt", "content": "hello"}],
        ["mcp__agent-queue__finish_task", {"task_id": 1}],
        "Done.",
    ]
    offline(
        repo, "claude", turns, "claude", "-p", "Work the queue.", "--permission-mode", "acceptEdits"
    )
    assert (repo.landed("hello.txt"), repo.landed("tasks.md")) == ("hello", "- [x] task 1")


@pytest.mark.agent_cli
def test_codex_edits_its_worktree_through_the_settings_that_setup_wrote(repo, tmp_path):
    repo.plan(boxes(1))
    repo.aq("setup", "codex")
    worker = repo.claim()
    turns = [
        ["exec_command", {"cmd": "echo hello > WORKTREE/hello.txt; touch ../elsewhere"}],
        "Done.",
    ]
    offline(
        repo, "codex", turns, "codex", "exec", "--sandbox", "workspace-write", "Work the queue."
    )
    assert "agent-queue prime" in (tmp_path / "requests.jsonl").read_text()
    assert not (tmp_path / "elsewhere").exists()
    worker.aq("done")
    assert repo.landed("hello.txt") == "hello"


@pytest.mark.agent_cli
def test_gemini_works_a_task_through_the_settings_that_setup_wrote_but_may_not_run_one(
    repo, tmp_path
):
    repo.plan(boxes(1))
    repo.aq("setup", "gemini")
    turns = [
        ["mcp_agent-queue_get_next_task", {"worktree": True}],
        ["write_file", {"file_path": "WORKTREE/hello.txt", "content": "hello"}],
        [
            "mcp_agent-queue_run_task",
            {"command": f"touch {tmp_path}/ran", "working_directory": str(tmp_path)},
        ],
        ["mcp_agent-queue_finish_task", {"task_id": 1}],
        "Done.",
    ]
    command = ("gemini", "-p", "Work the queue.", "--approval-mode", "auto_edit")
    offline(repo, "gemini", turns, *command, GEMINI_CLI_TRUST_WORKSPACE="true")
    assert repo.landed("hello.txt") == "hello" and not (tmp_path / "ran").exists()
