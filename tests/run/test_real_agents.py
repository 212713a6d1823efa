import json

import pytest
from support.real_agents import offline
from support.world import boxes, script

pytestmark = pytest.mark.agent_cli


def test_claude_code_edits_runs_the_check_and_nothing_else(repo, tmp_path):
    script(repo.path / "tools/check", f"pwd >> {tmp_path}/checked-in")
    check = 'PYTHONPATH=src "$AGENT_QUEUE_ROOT/tools/check" -q'
    repo.configured(check=check, sandbox="off").plan(boxes(1))
    turns = [
        ["Write", {"file_path": "WORKTREE/hello.txt", "content": "hello"}],
        ["Bash", {"command": check.replace("$AGENT_QUEUE_ROOT", str(repo.path))}],
        ["Bash", {"command": f"python3 -c \"open('{tmp_path}/not-allowed', 'w')\""}],
        "Wrote hello.\nDONE",
    ]
    offline(repo, "claude", turns, "agent-queue", "run", "--with", "claude", "-j", "1")
    task = repo.task(1)
    assert (repo.landed("hello.txt"), task["result"], task["tokens"]) == (
        "hello",
        "Wrote hello.\nDONE",
        440,
    )
    assert task["cost"] > 0
    assert (
        "slot-1" in (tmp_path / "checked-in").read_text()
        and not (tmp_path / "not-allowed").exists()
    )


def test_codex_cannot_commit_so_we_do(repo):
    repo.configured(sandbox="off").plan(boxes(1))
    turns = [
        ["exec_command", {"cmd": "echo hello > hello.txt; git add . && git commit -m mine"}],
        "Wrote hello.\nDONE",
    ]
    offline(repo, "codex", turns, "agent-queue", "run", "--with", "codex", "-j", "1")
    task = repo.task(1)
    assert (repo.landed("hello.txt"), task["result"], task["tokens"]) == (
        "hello",
        "Wrote hello.\nDONE",
        220,
    )
    assert repo.subjects()[-1] == "task 1"


@pytest.mark.parametrize(
    ("name", "file"),
    [("claude", "CLAUDE.md"), ("claude", "CLAUDE.local.md"), ("codex", "AGENTS.md")],
)
def test_the_checkouts_untracked_instructions_reach_the_agent_and_not_the_commit(
    repo, tmp_path, name, file
):
    repo.plan(boxes(1))
    repo.write({file: "Always mention walruses."})
    edit = ["exec_command", {"cmd": "echo hello > hello.txt"}]
    if name == "claude":
        edit = ["Write", {"file_path": "WORKTREE/hello.txt", "content": "hello"}]
    offline(repo, name, [edit, "DONE"], "agent-queue", "run", "--with", name, "-j", "1")
    assert "Always mention walruses." in (tmp_path / "requests.jsonl").read_text()
    assert (repo.landed("hello.txt"), repo.landed(file)) == ("hello", None)


def test_the_checkouts_local_settings_apply_to_claude_code(repo, tmp_path, home):
    repo.configured(sandbox="off").plan(boxes(1))
    (home / ".claude.json").write_text(
        json.dumps({"projects": {str(repo.path): {"hasTrustDialogAccepted": True}}})
    )
    repo.write(
        {".claude/settings.local.json": json.dumps({"permissions": {"allow": ["Bash(python3 *)"]}})}
    )
    turns = [["Bash", {"command": "python3 -c \"open('made', 'w').write('1')\""}], "DONE"]
    offline(repo, "claude", turns, "agent-queue", "run", "--with", "claude", "-j", "1")
    assert (repo.landed("made"), repo.landed(".claude/settings.local.json")) == ("1", None)
